# Whatever a superuser does to what was sealed, verify() finds it, and so does the independent checker.
use strict;
use warnings;

use Rowlog::Evidence;
use Rowlog::Test;
use Test::More;

note 'seed ', seed();
my $node = start_server('main');

# Few entries in many blocks, with erasures, a prune that cuts a block, gaps and a dropped table.
my $past = <<'SQL';
CREATE TABLE t (id integer PRIMARY KEY, v text, "w,""" jsonb); CREATE TABLE u (id integer PRIMARY KEY); CREATE TABLE gone (id integer)
SELECT rowlog.enable('t', 'query=>on'), rowlog.enable('u'), rowlog.enable('gone')
INSERT INTO u SELECT generate_series(1, 5)
CREATE TABLE cut AS SELECT now()
SET rowlog.author = 'ann'; SET rowlog.op_note = E'a "note",\non two lines'; SET rowlog.meta = '{"bb": [1.50, null], "a": {"\"\n": "é"}}'
INSERT INTO t SELECT i, E'v\\' || i, '{"k": "\""}' FROM generate_series(1, 40) i
SELECT setval('rowlog_id_seq', 1480)
UPDATE t SET v = nullif(id % 2, 0); INSERT INTO gone VALUES (1)
SELECT rowlog.seal()
SELECT rowlog.skip('t', 'a backfill'); DROP TABLE gone
CREATE TABLE off (id integer); SELECT rowlog.enable('off')
SELECT rowlog.disable('off')
ALTER TABLE u DISABLE TRIGGER t_rowlog
ALTER TABLE u ENABLE TRIGGER t_rowlog
SELECT rowlog.erase('t', 1, '{v}'), rowlog.erase('t', 2), rowlog.erase('t', 3, '{v}'), rowlog.erase('t', 3, with_key => true)
SELECT rowlog.prune('rowlog', (TABLE cut))
SELECT setval('rowlog_id_seq', 4000)
UPDATE t SET id = id + 100 WHERE id > 30; DELETE FROM t WHERE id BETWEEN 20 AND 25
SELECT setval('rowlog_id_seq', 6000)
INSERT INTO u VALUES (6), (7)
SQL

my %changed = (
	'bigint'                   => 'coalesce(%s, 0) + 1',
	'integer'                  => 'coalesce(%s, 0) + 1',
	'text'                     => q{coalesce(%s || ' ', '')},
	'timestamp with time zone' => q{%s + interval '1 microsecond'},
	'boolean'                  => 'NOT coalesce(%s, true)',
	'hstore'                   => q{%s || 'x=>NULL'},
	'jsonb'                    => q{coalesce(%s, '{}') || '{"x": 1}'},
	'inet'                     => q{coalesce(%s, '10.0.0.1') + 1},
	'rowlog.table_ref'         => q{CASE %s WHEN 'u'::regclass THEN 't' ELSE 'u' END::regclass});

my $RESEAL = 'TRUNCATE rowlog_seals, rowlog_receipts, rowlog_erased; SELECT rowlog.seal()';

# Adds a block that counts as removed, and seals over it, so that the chain agrees with itself.
sub forged_block
{
	my ($id, $entries, $newest) = @_;
	return qq{SELECT forge_link(json_build_object('kind', 'block', 'first_id', $id, 'last_id', $id, 'entries', $entries,
	          'newest', $newest, 'removed', true));
	          SELECT forge_link(json_build_object('kind', 'seal', 'last_id', 6002, 'number', 5))};
}

# Changes the last receipt, and makes its hash right again.
sub forged_receipt
{
	my ($changes) = @_;
	return "UPDATE rowlog_receipts SET $changes WHERE number = 6; SELECT rehash_receipt(6)";
}

# What a forger would write from docs/seal-format.md.
my $forgers_tools = <<'SQL';
CREATE FUNCTION hashed_form(r anyelement, last_column text) RETURNS bytea LANGUAGE sql AS $$
SELECT string_agg(CASE WHEN v IS NULL THEN int4send(-1) ELSE int4send(length(bytes)) || bytes END, '' ORDER BY attnum)
FROM (SELECT *, max(attnum) FILTER (WHERE attname = last_column) OVER () AS last, to_json(r) ->> attname AS v
      FROM pg_attribute WHERE attrelid = pg_typeof(r)::text::regclass AND attnum > 0) a,
     LATERAL (SELECT CASE atttypid::regtype::text WHEN 'bigint' THEN int8send(v::bigint) WHEN 'boolean' THEN int8send(v::boolean::int)
              WHEN 'text' THEN textsend(v) WHEN 'bytea' THEN v::bytea ELSE timestamptz_send(v::timestamptz) END) b (bytes)
WHERE attnum <= last $$;
CREATE FUNCTION rehash_receipt(bigint) RETURNS void LANGUAGE sql AS $$
UPDATE rowlog_receipts r SET hash = sha256('R' || hashed_form(r, 'key_hash') || coalesce(
    (SELECT sha256('X' || string_agg(hashed_form(e, 'values_hash'), '' ORDER BY id)) FROM rowlog_erased e WHERE receipt = $1), ''))
WHERE number = $1 $$;
CREATE FUNCTION forge_link(fields json) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    added rowlog_seals := json_populate_record(NULL::rowlog_seals, fields);
    previous rowlog_seals := (SELECT s FROM rowlog_seals s ORDER BY link DESC LIMIT 1);
BEGIN
    added.link := previous.link + 1;
    added.chain := sha256('C' || previous.chain || hashed_form(added, 'hash'));
    INSERT INTO rowlog_seals SELECT added.*;
END $$
SQL

my $PRUNE_MIDDLE = q{CREATE TEMP TABLE e AS SELECT * FROM rowlog WHERE id < 4000; DELETE FROM rowlog WHERE id < 4000;
	SELECT rowlog.prune('rowlog', (SELECT stamp FROM rowlog WHERE id = 6001)); INSERT INTO rowlog TABLE e; DROP TABLE e};
my $MARK_REMOVED = 'DELETE FROM rowlog WHERE id > 6000; UPDATE rowlog_seals SET removed = true WHERE first_id > 6000';
my $ADD_BOUND = q{INSERT INTO rowlog.journal SELECT rel, at, '%s', NULL, detail, NULL, 'ann', transaction_id, stamp, table_id, seq - 1,
	schema_name, table_name FROM rowlog.journal WHERE event = 'uncovered' AND table_name = '%s'};

# A name, the statements, and what the finding must say.  ID and OTHER are two random entries.
my @attacks = (
	[ 'delete an entry', 'DELETE FROM rowlog WHERE id = ID', qr/deleted/ ],
	[ 'delete the last entry', 'DELETE FROM rowlog WHERE id = 6002', qr/deleted/ ],
	[ 'truncate the log', 'TRUNCATE rowlog', qr/deleted/ ],
	(map { [ "add an entry with id $_", "CREATE TEMP TABLE e AS SELECT * FROM rowlog WHERE id = ID; UPDATE e SET id = $_;
	          INSERT INTO rowlog TABLE e; DROP TABLE e", qr/added|changed/ ] } -5, 3000, 5),
	[   'swap two entries',
		'UPDATE rowlog SET id = -id WHERE id IN (ID, OTHER); UPDATE rowlog SET id = ID + OTHER + id WHERE id < 0', qr/changed/
	],
	[ 'orphan an entry', 'UPDATE rowlog SET rel = 0 WHERE id = 6001', qr/table changed/ ],
	[ "graft a dropped table's entry", q{UPDATE rowlog SET rel = 't'::regclass WHERE table_name = 'gone'}, qr/table changed/ ],
	[   'erase without a receipt',
		q{UPDATE rowlog SET data_new = data_new || 'v=>[erased]', query = NULL, op_note = NULL, meta = NULL WHERE id = 9}, qr/changed/
	],
	[   'erase, and delete the receipt',
		q{SELECT rowlog.erase_entries('{ID}'); DELETE FROM rowlog_receipts WHERE number > 5; DELETE FROM rowlog_erased WHERE receipt > 5},
		qr/no receipt/
	],
	[   "erase under an earlier receipt's name",
		q{SELECT rowlog.erase('t', 9); DELETE FROM rowlog_receipts WHERE number > 5; UPDATE rowlog_erased SET receipt = 2 WHERE receipt > 5},
		qr/receipt 2/
	],
	[ 'change a value, and then erase it', q{UPDATE rowlog SET data_new = 'v=>x' WHERE id = ID; SELECT rowlog.erase_entries('{ID}')}, qr/changed/ ],
	[ 'change what a partial erasure left', q{UPDATE rowlog SET data_new = data_new || 'id=>9' WHERE id = 6}, qr/no receipt/ ],
	[ 'put a value into an erased entry', q{UPDATE rowlog SET data_new = data_new || 'v=>back' WHERE id = 7}, qr/no receipt/ ],
	[ "change an erased entry's key", q{UPDATE rowlog SET pk = '9' WHERE id = 7}, qr/no receipt/ ],
	[ 'change a token', q{UPDATE rowlog SET pk = translate(pk, '0123456789', '1234567890') WHERE id = 8}, qr/no receipt/ ],
	[ 'change who erased', q{UPDATE rowlog_receipts SET login_role = 'ann' WHERE number = 1}, qr/receipt 1/ ],
	[ "hide a receipt's key", q{UPDATE rowlog_receipts SET (pk, key_salt, key_erased_by) =
	                            (SELECT pk, key_salt, key_erased_by FROM rowlog_receipts WHERE number = 3) WHERE number = 1}, qr/receipt 1/ ],
	[ "delete prune's receipt", q{DELETE FROM rowlog_receipts WHERE action = 'prune'}, qr/receipt/ ],
	[ 'mark deleted entries as removed', $MARK_REMOVED, qr/no receipt/ ],
	[ 'offset them by a block of fewer than no entries', "$MARK_REMOVED;" . forged_block(7000, -7, 'now()'), qr/\A[^\n]*forged.*\n.*no receipt.*\z/ ],
	[ 'prune from the middle', $PRUNE_MIDDLE, qr/older ones stayed/ ],
	[   'and forge a newer removal with a low id',
		"$PRUNE_MIDDLE;" . forged_receipt('entries = 99, sealed_entries = 99, before = now()') . ';' . forged_block(-1, 1, '(SELECT max(stamp) FROM rowlog)'),
		qr/\A[^\n]*forged.*\n.*older ones stayed.*\z/
	],
	[   "prune a transaction's tail, and forge a removal from just after its start",
		q{CREATE TEMP TABLE e AS SELECT * FROM rowlog WHERE id < 30; DELETE FROM rowlog WHERE id < 30;
		  SELECT rowlog.prune('rowlog', (SELECT stamp FROM rowlog WHERE id = 1481)); INSERT INTO rowlog TABLE e; DROP TABLE e;}
		  . forged_receipt('entries = 99, sealed_entries = 99') . ';'
		  . forged_block(7000, 1, q{(SELECT stamp + '1 us' FROM rowlog WHERE id = 29)}),
		qr/\A[^\n]*older ones stayed.*\z/
	],
	[ 'list fewer entries than were pruned', q{SELECT rowlog.prune('rowlog', now());} . forged_receipt('entries = 1'), qr/receipt 6/ ],
	[ 'list fewer entries than were erased', q{SELECT rowlog.erase('t', 9);} . forged_receipt('entries = 0'), qr/receipt 6/ ],
	[ 'list other entries than were erased', q{SELECT rowlog.erase('t', 9);} . forged_receipt('first_id = 1, last_id = 2'), qr/receipt 6/ ],
	[ "damage a receipt's columns", q{UPDATE rowlog_receipts SET columns = '{NULL}' WHERE number = 1}, qr/receipt 1/ ],
	[ 'make a gap look like a repeat', sprintf($ADD_BOUND, 'uncovered', 'u'), qr/gap/ ],
	[ 'make an open gap look like a repeat', sprintf($ADD_BOUND, 'covered', 'off'), qr/gap/ ],
	[ 'hide a skip',      q{DELETE FROM rowlog.journal WHERE event = 'skip'},                           qr/gap/ ],
	[ 'hide a drop',      q{DELETE FROM rowlog.journal WHERE event = 'drop table'},                     qr/gap/ ],
	[ "change a gap's reason", q{UPDATE rowlog.journal SET detail = 'routine' WHERE event = 'uncovered'}, qr/gap/ ],
	[ 'shorten a gap',    q{UPDATE rowlog.journal SET at = at - interval '1 ms' WHERE event = 'covered'}, qr/gap/ ],
	[ 'give a gap to another table', q{UPDATE rowlog.journal SET rel = 't'::regclass WHERE event = 'uncovered' AND table_name = 'u'}, qr/gap|table/ ],
	[   'end a gap early',
		q{INSERT INTO rowlog.journal SELECT rel, at, 'covered', NULL, NULL, NULL, login_role, transaction_id, stamp, table_id, seq + 1,
		  schema_name, table_name FROM rowlog.journal WHERE event = 'uncovered' AND table_name = 'u'}, qr/gap/
	],
	[ 'hide a gap and its link', q{DELETE FROM rowlog.journal WHERE event = 'skip'; DELETE FROM rowlog_seals WHERE kind = 'gap'}, qr/do not match/ ],
	[   'cut off the last seal with its entries',
		q{DELETE FROM rowlog WHERE id > 4000; DELETE FROM rowlog_seals WHERE link > (SELECT min(link) FROM rowlog_seals WHERE kind = 'seal')},
		qr/do not match/
	],
	[ 'make all the seals anew', $RESEAL, qr/do not match/ ],
	[ 'change an entry, and make the seals anew', "UPDATE rowlog SET author = 'bob' WHERE id = ID; $RESEAL", qr/do not match/ ],
	[   "make them anew under the log's identity",
		"UPDATE rowlog SET author = 'bob' WHERE id = ID;
		 DELETE FROM rowlog_seals WHERE link > 1; INSERT INTO rowlog_seals (link, kind) VALUES (2, 'seal'); SELECT rowlog.seal()",
		qr/do not match/
	],
	[ 'garble the salts', q{UPDATE rowlog_seals SET salts = substr(salts, 3) || '\xffff', stubs = salts || salts WHERE kind = 'block'}, qr/./ ]);

my @saved = qw(rowlog rowlog_seals rowlog_receipts rowlog_erased rowlog.journal);

sub attack_log
{
	my ($kind) = @_;
	my $db = database_with_log($node, $kind, $kind);
	my $unpack = sub { $db->run(q{SELECT rowlog.unpack('rowlog')}) if $kind eq 'packed' };
	my $pack = sub { $db->run($_) for $kind eq 'packed' ? ('SELECT rowlog.create_log(packed => true)', 'SELECT rowlog.pack()') : () };

	for (split /\n/, $past)
	{
		$db->run($_);
		$db->run('SELECT rowlog.pack()') if $kind eq 'packed';
	}
	my $digest = $db->run('SELECT rowlog.seal()');
	whole_ok($node, $kind, $digest, 'the log is whole');
	$db->run(join ';', map { qq{CREATE TABLE "saved $_" AS SELECT * FROM $_} } @saved);

	$db->run($forgers_tools);
	$db->run(q{BEGIN; SELECT rowlog.erase('t', 9);} . forged_receipt(q{login_role = 'ann'}));
	is(join("\n", problems($db, $digest)), '', "the forger's hashes are right");
	$db->run(q{SELECT forge_link('{"kind": "seal", "last_id": 6002, "number": 6}')});
	like($db->run(q{SELECT finding FROM rowlog.verify() WHERE finding ~ 'receipt 6'}), qr/not yet sealed/, 'a seal covers no receipt by saying so');
	$db->run('ROLLBACK');

	my @ids = split /\n/, $db->run('SELECT id FROM rowlog ORDER BY id');
	my @columns = map { [ split /\|/ ] } split /\n/,
	  $db->run(q{SELECT attname, atttypid::regtype FROM pg_attribute WHERE attrelid = 'rowlog'::regclass AND attnum > 0 AND NOT attisdropped});
	my @changes = map {
		my ($name, $type) = @$_;
		[ "change $name", "UPDATE rowlog SET $name = " . ($name eq 'id' ? '3000' : sprintf $changed{$type}, $name) . ' WHERE id = ID', qr/./, 1 ]
	} @columns;
	is(scalar @changes, 28, 'every column gets changed');

	# A packed log refuses edits, so it is packed only for the checks.
	$unpack->();
	for (@changes, @attacks)
	{
		my ($name, $statements, $expected, $names_entry) = @$_;
		my $id = pick(@ids);
		my $other = pick(grep { $_ != $id } @ids);

		$db->run($_) for split /;/, $statements =~ s/\bID\b/$id/gr =~ s/\bOTHER\b/$other/gr;
		$pack->();
		my @found = problems($db, $digest);
		my @ranges = map { [ split /\|/ ] } grep { !/^\|/ } @found;
		like(join("\n", @found), $expected, "$name (entry $id)");
		ok(grep({ $_->[0] <= $id && $id <= $_->[1] } @ranges), 'a finding has the entry') if $names_entry;
		is(scalar grep({ $_->[1] - $_->[0] >= 1024 } @ranges), 0, 'no range is over 1,024 ids');
		is( join(' ', sort map { s/[^|]*$//r } checker_problems($node, $kind, $digest)),
			join(' ', sort map { s/[^|]*$//r } @found),
			'the checker names the same ranges');

		$unpack->();
		$db->run(join ';', map { qq{DELETE FROM $_; INSERT INTO $_ SELECT * FROM "saved $_"} } @saved);
	}
	$pack->();
	whole_ok($node, $kind, $digest, 'with all that undone, it is whole again');
}

for my $kind (@LOG_KINDS)
{
	subtest "a $kind log" => sub { attack_log($kind) };
}

done_testing();
