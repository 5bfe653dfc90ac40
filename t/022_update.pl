# ALTER EXTENSION rowlog UPDATE takes what the released 1.0 made to 1.1.
use strict;
use warnings;

use DBD::Pg qw(:async);
use File::Basename;
use File::Copy;
use PostgreSQL::Test::Utils;
use Rowlog::Evidence;
use Rowlog::Test;
use Test::More;

my $released = $ENV{ROWLOG_RELEASED_BINDIR};
plan skip_all => 'needs the git history, to build 1.0 from' unless $released;

my $UPDATE = 'ALTER EXTENSION rowlog UPDATE';
my $objects = slurp_file('t/data/released_objects.sql');
my $node = new_server('old', install_path => dirname($released), conf => 'wal_level = logical');
my $other = new_server('new', conf => 'wal_level = logical');
for ($node, $other)
{
	$_->start;
	$_->safe_psql('postgres', 'CREATE ROLE app LOGIN; CREATE ROLE auditor; CREATE ROLE reader LOGIN');
}

# Each line is a transaction, followed by a time to go back to.
my $past = <<'SQL';
INSERT INTO users VALUES (1, 'a', 'secret', '{"n": 1}'), (2, 'b', 'secret', NULL), (3, 'c', NULL, '[]')
SELECT rowlog.set_context('editor', op_note => 'why'); UPDATE users SET name = 'a2', doc = '{"n": 2}' WHERE id = 1
INSERT INTO orders VALUES (1, 1, 10), (2, 2, 20); INSERT INTO gone VALUES (1, 'gone'); INSERT INTO animals VALUES (1, 'cat')
INSERT INTO legacy VALUES (1, 'x'); INSERT INTO moved VALUES (1, 'x'); INSERT INTO audited VALUES (1, 'x'); INSERT INTO private VALUES (1, 'x')
SELECT rowlog.skip('orders', 'backfill'); UPDATE orders SET total = total + 1
ALTER TABLE users RENAME name TO nick; ALTER TABLE users RENAME TO people; ALTER TABLE people ADD age integer
UPDATE people SET nick = 'a3', age = 30 WHERE id = 1; UPDATE people SET id = 4 WHERE id = 2; UPDATE orders SET region = 2 WHERE id = 1
REFRESH MATERIALIZED VIEW totals; DROP TABLE gone
SELECT rowlog.erase('people', 3, '{nick}')
TRUNCATE orders_2; INSERT INTO orders VALUES (1, 5, 50); UPDATE moved SET v = 'y'
DELETE FROM people WHERE id = 4; INSERT INTO busy_a SELECT i, 0 FROM generate_series(1, 4) i; INSERT INTO busy_b TABLE busy_a; INSERT INTO busy_c TABLE busy_a
SQL

# Returns the times.
sub fill
{
	my ($server, $db) = @_;
	$server->safe_psql('postgres', "CREATE DATABASE $db");
	$server->safe_psql($db, $objects);
	my $app = session($server, db => $db, user => 'app');
	return map { $app->run($_); $app->run('SELECT now()') } split /\n/, $past;
}

my @times = fill($node, 'shop');
my $columns = 'id, stamp, rel, operation, pk, author, data_old, data_new, old_pk, schema_name, table_name,
	transaction_id, statement_at, changed_at, login_role, active_role, application_name, query, client_addr,
	client_port, op_type, op_note, revision_id, is_bot, meta, layout, command_id, prior_command_id';
my $quiet = q{WHERE table_name !~ 'busy'};
my @queries = (
	(map { "SELECT $columns FROM $_ $quiet ORDER BY id" } 'rowlog', 'monthly', 'completed', 'audit."Odd Log"'),
	'TABLE dklab',
	(map { "SELECT to_jsonb(v) - 'relid' FROM ${_}data_op_log v $quiet ORDER BY id" } '', 'monthly_', 'completed_'),
	(map { "SELECT * FROM ${_}transaction_details $quiet ORDER BY id, property_name" } '', 'monthly_', 'completed_'),
	"SELECT id, relname FROM data_op_log JOIN pg_class c ON c.oid = relid $quiet ORDER BY id",
	"SELECT id, relname FROM rowlog JOIN pg_class c ON c.oid = rel $quiet ORDER BY id",
	q{SELECT id, rel::text, origin FROM rowlog WHERE rel = 'people'::regclass ORDER BY id},
	q{SELECT rel, log, args FROM rowlog.status WHERE logged AND rel <> 'dogs'::regclass ORDER BY rel::text},
	"SELECT rel, at, event, subject, detail, other, login_role, transaction_id, stamp FROM rowlog.journal
	 WHERE at <= '$times[-1]' AND rel::text <> '-' ORDER BY at",
	q{SELECT rowlog.json_diff('{"a": 1}', '{"a": 2}'), rowlog.argument('mask', 'a b'), rowlog.is_log('rowlog')},
	'SELECT d.* FROM dklab, rowlog.row_diff(rel, data_old, data_new) d',
	q{SELECT * FROM rowlog.history('orders', ROW(2, 1))},
	q{SELECT * FROM rowlog.history('moved', 1)},
	(map { "SELECT * FROM rowlog.history('people', $_)" } 1 .. 4),
	(map { "SELECT * FROM rowlog.revert($_, dry_run => true)" } 4, 7),
	(   map {
			(   "SELECT * FROM rowlog.as_of(NULL::people, '$_', partial => true) ORDER BY id",
				"SELECT * FROM rowlog.as_of(NULL::people, '$_', 1, true)",
				"SELECT * FROM rowlog.as_of(NULL::orders, '$_') ORDER BY id")
		} '2000-01-01',
		@times),
	(map { "SELECT v::text FROM $_ v ORDER BY 1" } qw(recent per_table both_logs events diffs story amiss alerts never_filled)),
	q{SELECT entries_of('people'), rehearse(7), latest()});

# A restore fills a materialized view anew, and has other OIDs.
my @same_database = (
	"SELECT id, relid FROM data_op_log $quiet ORDER BY id",
	'SELECT rel::oid, count FROM totals ORDER BY 1');

# Maps each query to its rows, or to its error.
sub answers
{
	my ($server, $db, @list) = @_;
	my $app = session($server, db => $db, user => 'app');
	my %answers = map { $_ => join '', grep { defined } $app->attempt($_) } @list;

	$answers{reader} = session($server, db => $db, user => 'reader')->run('SELECT id, rel FROM rowlog ORDER BY id');
	return \%answers;
}

# An error's wording may change.
sub same_answers_ok
{
	my ($got, $expected, $name) = @_;
	my @differing = grep { $got->{$_} =~ s/^(\w{5}) ERROR.*/$1/sr ne $expected->{$_} =~ s/^(\w{5}) ERROR.*/$1/sr } sort keys %$got;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	is(scalar @differing, 0, $name) or diag map { "$_\ngot: $got->{$_}\nexpected: $expected->{$_}\n" } @differing;
}

my $expected = answers($node, 'shop', @queries, @same_database);
is(join(', ', grep { $expected->{$_} =~ /^(?!55000)\w{5} ERROR/ } keys %$expected), '', '1.0 answers, or refuses a gap');
like(join("\n", values %$expected), $_, "its answers include $_") for qr/rowlog.skip: backfill/, qr/\[erased\]/, qr/\|-\|INSERT\|/;
my $dump = PostgreSQL::Test::Utils::tempdir() . '/dump';
$node->command_ok([ 'pg_dump', '-Fc', '-f', $dump, 'shop' ], 'pg_dump of 1.0');

# Wherever the upgrade can come upon a user's code, this database has some.
$node->safe_psql('postgres', 'CREATE DATABASE trap');
$node->safe_psql('trap', 'CREATE EXTENSION rowlog CASCADE; CREATE SCHEMA s AUTHORIZATION app');
$node->safe_psql('trap', <<'SQL');
SET ROLE app;
SET search_path = s, public;
CREATE FUNCTION modest() RETURNS boolean IMMUTABLE LANGUAGE plpgsql AS $$
BEGIN
    ASSERT current_user = 'app', 'ran as ' || current_user;
    RETURN true;
END $$;
CREATE DOMAIN checked AS integer CHECK (modest());
CREATE TABLE t (id integer PRIMARY KEY);
CREATE TABLE gone (id integer PRIMARY KEY);
CREATE TABLE unused (id integer PRIMARY KEY);
SELECT rowlog.enable('t'), rowlog.enable('gone'), rowlog.enable('unused');
INSERT INTO t VALUES (1);
INSERT INTO gone VALUES (1);
DROP TABLE gone;
ALTER TABLE rowlog ADD CHECK (rel IS NULL OR modest());
CREATE INDEX ON rowlog (id) WHERE modest();
CREATE VIEW v AS SELECT rel, '{1}'::checked[] FROM rowlog;
CREATE POLICY p ON rowlog USING (rel IS NULL OR '{1}'::checked[] IS NULL);
CREATE FUNCTION f() RETURNS boolean RETURN (SELECT max(rel) FROM rowlog) IS NULL OR '{1}'::checked[] IS NULL;
REVOKE USAGE ON SCHEMA s FROM app;
SQL

# Install the new files under the running server.  As a package does, it leaves the old library to
# the connections that have it loaded.
my $stale = session($node, db => 'shop', user => 'app');
$stale->run('UPDATE busy_a SET n = n + 1 WHERE id = 1');
sleep 1;    # the server gives a file's time in seconds
for my $option (qw(--pkglibdir --sharedir))
{
	my ($from, $to) = map { (run_command([ $_, $option ]))[0] . ($option eq '--sharedir' ? '/extension' : '') } 'pg_config',
	  "$released/pg_config";
	for my $file (glob "$from/rowlog[.-]*")
	{
		unlink "$to/" . basename($file);
		copy($file, $to) or die "cannot copy $file: $!";
	}
}

subtest 'between the new files and the command' => sub {
	my $app = session($node, db => 'shop', user => 'app');
	my $got = answers($node, 'shop', @queries, @same_database);
	my @refused = grep { $got->{$_} =~ /HINT: .*$UPDATE/ } keys %$got;

	delete @$got{@refused};
	same_answers_ok($got, $expected, 'a query is answered as before, or refused with the command');
	ok(exists $got->{ $queries[0] }, 'the log can be read');

	$app->run('BEGIN');
	my $last = $app->run('SELECT max(id) FROM rowlog');
	$app->run(q{SELECT rowlog.set_context('7'); UPDATE people SET password = 'x' WHERE id = 1; TRUNCATE animals, orders_1; DELETE FROM legacy});
	is( $app->run(
			"SELECT rel, operation, author, data_new FROM rowlog WHERE id > $last
			 UNION ALL SELECT rel, operation, author, data_new FROM monthly WHERE stamp = now()
			 UNION ALL SELECT rel, operation::text, author::text, data_new FROM dklab WHERE stamp = now()"),
		qq{people|UPDATE|7|"password"=>"[masked]"\nanimals|TRUNCATE|7|\norders|TRUNCATE|7|\nlegacy|DELETE|7|},
		'writes are logged');
	$app->run('ROLLBACK');

	is($app->error($_), '', $_)
	  for 'CREATE TABLE plain (id integer PRIMARY KEY) PARTITION BY RANGE (id)', 'CREATE TABLE part PARTITION OF plain DEFAULT',
	  'ALTER TABLE plain ADD v text', 'ALTER TABLE plain RENAME v TO w', 'ALTER TABLE plain ALTER w TYPE varchar',
	  'CREATE INDEX ON plain (w)', 'ALTER TABLE plain ENABLE ROW LEVEL SECURITY', 'REVOKE ALL ON plain FROM PUBLIC',
	  'ALTER TABLE plain DROP w', 'ALTER TABLE plain DETACH PARTITION part', 'ALTER TABLE plain RENAME TO simple',
	  'DROP TABLE simple, part';

	for my $sql (
		'ALTER TABLE people RENAME password TO pw', 'ALTER TABLE people RENAME TO folk',
		'ALTER TABLE people DISABLE TRIGGER ALL', 'DELETE FROM rowlog',
		'CREATE TABLE orders_3 PARTITION OF orders FOR VALUES IN (3)', 'ALTER TABLE moved ENABLE ROW LEVEL SECURITY',
		q{SELECT rowlog.create_log('another')}, q{SELECT rowlog.enable_schema('public')},
		q{SELECT rowlog.enable('alerts')}, q{SELECT rowlog.disable('people')}, q{SELECT rowlog.skip('people', 'why')},
		q{SELECT rowlog.erase('people', 1)}, q{SELECT rowlog.prune('rowlog', now())}, 'SELECT rowlog.revert(7)')
	{
		$app->run('BEGIN');
		like($app->error($sql), qr/\A\z|HINT: .*$UPDATE/, "$sql works, or is refused with the command");
		$app->run('ROLLBACK');
	}
	like($app->error('DROP TABLE moved'), qr/HINT: .*$UPDATE/, 'dropping a logged table is refused');
};

subtest 'in place, while others write' => sub {
	my $admin = session($node, db => 'shop');
	my @orders = ([qw(a b c)], [qw(c b a)], [qw(b a)], [qw(c)]);
	my @writers = map { session($node, db => 'shop', user => 'app') } @orders;
	my $changes = 'SELECT (SELECT sum(n) FROM busy_a) + (SELECT sum(n) FROM busy_b) + (SELECT sum(n) FROM busy_c)';
	my $go_on = sub {
		my $count = $admin->run($changes);
		$node->poll_query_until('shop', "SELECT ($changes) > $count + 50") or die 'the writers stopped';
	};

	# Each has its own rows, and its own order of the tables.
	$admin->run('SELECT pg_advisory_lock(1)');
	for my $i (0 .. $#orders)
	{
		my $updates = join ' ', map { "UPDATE busy_$_ SET n = n + 1 WHERE id = $i + 1;" } @{ $orders[$i] };
		$writers[$i]->dbh->do(
			"DO 'BEGIN WHILE NOT pg_try_advisory_lock_shared(1) LOOP $updates COMMIT; PERFORM pg_sleep(0.002); END LOOP; END'",
			{ pg_direct => 1, pg_async => PG_ASYNC });
	}
	$go_on->();
	my ($status, undef, $warnings) = $node->psql('shop', $UPDATE);
	is($status, 0, $UPDATE);
	like($warnings, qr/\A[^\n]*WARNING:  some connections are older.*ARRAY\[@{[ $stale->pid ]}\]\) AS pid;\z/s, 'it names the old connection');
	$go_on->();
	$admin->run('SELECT pg_advisory_unlock(1)');
	is(join('', map { $_->finish } @writers), '', 'no write failed');

	# The old library does not know the new log.
	like($stale->error('UPDATE busy_a SET n = n + 1 WHERE id = 1'), qr/cannot be used as a log/, 'a connection from before must reconnect');
	is( $admin->run(
			q{SELECT count(*) || ' ' || count(DISTINCT (rel, pk, data_new -> 'n'))
			  FROM (SELECT rel, pk, data_new, table_name, operation FROM rowlog
			        UNION ALL SELECT rel, pk, data_new, table_name, operation FROM monthly) e
			  WHERE table_name ~ 'busy' AND operation = 'UPDATE'}),
		join(' ', ($admin->run($changes)) x 2),
		'each change has one entry');
	same_answers_ok(answers($node, 'shop', @queries, @same_database), $expected, 'the answers are the same');
};

subtest 'by dump and restore' => sub {
	$other->safe_psql('postgres', 'CREATE DATABASE restored');
	$other->safe_psql('restored', q{CREATE EXTENSION rowlog VERSION '1.0' CASCADE});
	delete local $ENV{PGAPPNAME};

	# The dump makes the extension's schema too.
	my ($list) = run_command([ 'pg_restore', '-l', $dump ]);
	append_to_file("$dump.list", $list =~ s/^.* SCHEMA - rowlog .*$//mr);
	$other->command_checks_all([ 'pg_restore', '-L', "$dump.list", '-d', 'restored', $dump ], 0, [], [qr/\A\z/], 'pg_restore');
	$other->safe_psql('restored', $UPDATE);
	same_answers_ok(answers($other, 'restored', @queries), $expected, 'the answers are the same');
};

# A dump's schema with the columns in order of their names, and the extension's own objects.
sub objects
{
	my ($server, $db) = @_;

	# 1.0's erase left no receipts, whose tables are made when first needed.
	my ($schema, $errors) = run_command([ qw(pg_dump --schema-only -T *_receipts -T *_erased), $server->connstr($db) ]);

	is($errors, '', "pg_dump of $db");
	$schema =~ s/^(--|\\).*\n//gm;
	$schema =~ s/^(CREATE TABLE .*\(\n)((?:    .*\n)+)/$1 . join '', sort map { s{,$}{}r } split m{^}, $2/gme;
	$schema =~ s/^(ALTER PUBLICATION .*?\()(.*?)\)/$1 . join(', ', sort split m{, }, $2) . ')'/gme;
	return $schema . $server->safe_psql($db, slurp_file('t/data/extension_objects.sql'));
}

subtest 'the objects are those of a new install' => sub {
	fill($other, 'fresh');
	my $fresh = objects($other, 'fresh');
	append_to_file("$dump.fresh", $fresh);
	for ([ $node, 'shop' ], [ $other, 'restored' ])
	{
		append_to_file("$dump.$_->[1]", objects(@$_));
		is((run_command([ 'diff', '-U1', "$dump.fresh", "$dump.$_->[1]" ]))[0], '', $_->[1]);
	}
	like($fresh, $_, "they include $_") for qr/FUNCTION rowlog\.history/, qr/CREATE POLICY only_users/;
};

subtest 'life goes on' => sub {
	for my $app (session($node, db => 'shop', user => 'app'), session($other, db => 'restored', user => 'app'))
	{
		my $time = $app->run('SELECT now()');
		$app->run('ALTER TABLE people RENAME password TO pw');
		$app->run(q{UPDATE people SET pw = 'secret3', age = 31 WHERE id = 1; INSERT INTO dogs VALUES (2, 'rex')});
		is( $app->run("SELECT rel, (data_new -> ARRAY['pw', 'age', 'name'])::text FROM rowlog WHERE stamp > '$time' ORDER BY id"),
			"people|{[masked],31,NULL}\ndogs|{NULL,NULL,rex}", 'logging, now of inheritance children too');
		is($app->run("SELECT age FROM rowlog.as_of(NULL::people, '$time', 1, true)"), 30, 'going back');
		$app->run(q{CREATE TABLE gone (id integer PRIMARY KEY, v text); SELECT rowlog.enable('gone')});
		is($app->run(q{SELECT count(*) FROM rowlog.history('gone', 1)}), 0, "a namesake does not get a dropped table's entries");
		is($app->error('ALTER TABLE monthly ATTACH PARTITION monthly_old DEFAULT'), '', 'a detached partition fits');
		$app->run('DROP TABLE dogs; REFRESH MATERIALIZED VIEW CONCURRENTLY totals');
		is($app->run(q{SELECT count FROM on_totals WHERE name = 'people'}), $app->run(q{SELECT entries_of('people')}), 'refreshing');
	}
};

subtest 'entries from 1.0 are sealed, packed, erased and fed' => sub {
	for ([ $node, 'shop' ], [ $other, 'restored' ])
	{
		my ($server, $db) = @$_;
		my $app = session($server, db => $db, user => 'app');
		my $failing = sub { $app->run("SELECT finding FROM rowlog.verify('$_[0]', '$_[1]') WHERE NOT ok") };
		my %digests;

		for my $log (qw(rowlog monthly completed))
		{
			is( $app->run("SELECT id FROM rowlog.feed(max => 1000000, log => '$log') ORDER BY id"),
				$app->run("SELECT id FROM $log ORDER BY id"), "$db: the feed of $log has each entry");
			$digests{$log} = $app->run("SELECT rowlog.seal('$log')");
			is($failing->($log, $digests{$log}), '', 'it is whole');
		}
		my $bookmark = $app->run('SELECT (array_agg(bookmark))[count(*)] FROM rowlog.feed(max => 1000000)');
		my @reads = (
			"SELECT $columns FROM rowlog ORDER BY id",
			q{SELECT to_jsonb(f) - 'bookmark' FROM rowlog.feed(max => 1000000) f},
			map { "SELECT * FROM rowlog.history('people', $_)" } 1 .. 4);

		is($app->run(q{SELECT rowlog.erase('people', 4, '{nick}', with_key => true)}), 3, 'erasing a row whose key changed');
		is($app->run(q{SELECT rowlog.erase('orders', ROW(2, 1))}), 2, 'erasing in a partitioned log');
		is($failing->($_, $digests{$_}), '', "$_ is whole") for qw(rowlog monthly);
		is($app->run("SELECT operation, table_name FROM rowlog.feed('$bookmark')"), 'ERASE|people', 'the feed goes on');

		# A packed log can have none of these.
		session($server, db => $db)->run('DROP PUBLICATION some_columns');
		$app->run('ALTER TABLE rowlog REPLICA IDENTITY DEFAULT, DROP origin CASCADE');
		my @plain = map { $app->run($_) } @reads;
		$app->run(q{SELECT rowlog.create_log('rowlog', packed => true)});
		is($app->run('SELECT rowlog.pack()'), $app->run('SELECT count(*) FROM rowlog'), 'all entries are packed');
		is($app->run($reads[$_]), $plain[$_], 'and read the same') for 0 .. $#reads;
		is($failing->('rowlog', $digests{rowlog}), '', 'the digest holds');

		my $values = q{SELECT count(*) FROM rowlog WHERE table_name IN ('users', 'people', 'gone')
		               AND avals(data_old) || avals(data_new) && '{a,a2,a3,gone}'};
		is($app->run($values), 4, 'there are values under former names, and of a dropped table');
		$app->run(q{SELECT rowlog.erase_column('people', 'nick')});
		is($app->run(q{SELECT rowlog.erase_entries(array_agg(id)) FROM rowlog WHERE table_name = 'gone'}), 1, 'erasing them');
		is($app->run($values), 0, 'leaves none');
		whole_ok($server, $db, $digests{rowlog}, 'the digest still holds, also for an export');
	}
};

subtest 'what cannot follow stays as it is' => sub {
	$other->safe_psql('postgres', 'CREATE DATABASE odd');
	$other->safe_psql('odd', q{CREATE EXTENSION rowlog VERSION '1.0' CASCADE});
	my $admin = session($other, db => 'odd');
	$admin->run(<<'SQL');
SELECT rowlog.create_log(name) FROM unnest('{starred,filtered,generated}'::text[]) name;
INSERT INTO starred (rel, operation, data_old, data_new) VALUES ('starred', 'INSERT', '', '');
CREATE VIEW everything AS SELECT * FROM starred;
CREATE VIEW undumpable AS SELECT rel, data_old IS DISTINCT FROM data_new AS differs FROM starred;
CREATE MATERIALIZED VIEW arrays AS SELECT array_agg(rel) AS rels FROM starred;
CREATE MATERIALIZED VIEW indexed AS SELECT rel FROM starred;
CREATE INDEX ON indexed ((rel::oid::bigint + 1));
CREATE PUBLICATION filter FOR TABLE filtered WHERE (rel = 'starred'::regclass);
ALTER TABLE generated ADD relid oid GENERATED ALWAYS AS (rel::oid) STORED;
SQL
	my $all = 'SELECT * FROM everything, undumpable, arrays, indexed';
	my $before = $admin->run($all);
	my ($status, undef, $warnings) = $other->psql('odd', $UPDATE);
	is($status, 0, $UPDATE) or diag $warnings;
	is(join(' ', $warnings =~ /column rel of log public\.(\w+) keeps/g), 'filtered generated', 'it says where rel stays a regclass');
	$admin->run('REFRESH MATERIALIZED VIEW arrays; REFRESH MATERIALIZED VIEW indexed');
	is($admin->run($all), $before, 'a view on SELECT * keeps its columns');
	is($admin->run('SELECT count(*) FROM pg_publication_rel WHERE prqual IS NOT NULL'), 1, 'the filter is kept');
};

subtest "no user's code runs as the superuser" => sub {
	my $admin = session($node, db => 'trap');
	my $app = session($node, db => 'trap', user => 'app');

	like($admin->error($UPDATE), qr/permission denied for schema s/, 'an owner without the rights is not stood in for');
	$admin->run('GRANT USAGE ON SCHEMA s TO app; REVOKE SELECT ON s.rowlog FROM app');
	like($admin->error($UPDATE), qr/log s.rowlog has constraints or indexes that would run/, 'also for the log');
	$admin->run('GRANT SELECT ON s.rowlog TO app');
	is($admin->error($UPDATE), '', $UPDATE);
	is($app->run('SELECT count(*) FROM s.v'), 2, 'the view works');
	$app->run('SET LOCAL check_function_bodies = off; SET LOCAL row_security = off; ALTER TABLE s.unused DISABLE TRIGGER ALL');
	is($app->run(q{SELECT reason FROM rowlog.gaps WHERE table_name = 'unused'}),
		'its trigger is disabled', 'an upgraded journal does not pass for a restored one');
	is($admin->error('DROP EXTENSION rowlog CASCADE'), '', 'nor does DROP EXTENSION run any');
	is($app->run('SELECT count(*) FROM s.rowlog'), 2, 'the log stays');
};

done_testing();
