# Seals beside writers, late commits, prepared transactions, erasures, prunes and crashes give no
# false alarm, and leave no entry out.
use strict;
use warnings;

use Rowlog::Evidence;
use Rowlog::Test;
use Test::More;
use Time::HiRes qw(sleep);

note 'seed ', seed();
my $node = start_server('main', allows_streaming => 1, conf => 'max_prepared_transactions = 20');

my $writers = <<'SQL';
\set row :client_id * 100 + random(1, 60)
\set end random(1, 10)
BEGIN;
UPDATE counters SET n = n + 1 WHERE id = :row;
\if :end <= 3
\sleep 8 ms
UPDATE counters SET n = n + 1 WHERE id BETWEEN :row AND :row + 30;
\endif
\if :end = 1
ROLLBACK;
\elif :end <= 5
PREPARE TRANSACTION 'client :client_id';
\sleep 4 ms
COMMIT PREPARED 'client :client_id';
\else
COMMIT;
\endif
SQL

# Seals for a while in two connections, each of which also does one of the chores now and then.
sub start_sealers
{
	my @chores = @_;
	my $script = "INSERT INTO digests VALUES (rowlog.seal());\n\\set row random(1, 800)\n\\set chore random(0, 11)\n"
	  . join('', map { "\\if :chore = $_\n$chores[$_];\n\\endif\n" } keys @chores);
	return start_pgbench($node, $script, '-c2', '-T600');
}

sub load_test
{
	my ($kind) = @_;
	my @chores = (
		q{SELECT rowlog.erase('counters', :row)},
		q{SELECT rowlog.erase('counters', :row, '{n}', with_key => :row % 2 = 0)},
		q{SELECT rowlog.prune('rowlog', now() - interval '500 ms')},
		q{INSERT INTO alarms SELECT finding FROM rowlog.verify(digest => (SELECT digest FROM digests ORDER BY random() LIMIT 1)) WHERE NOT ok},
		$kind eq 'packed' ? ('SELECT rowlog.pack()') x 2 : ());

	# pgbench connects to postgres.
	$node->safe_psql('template1', 'DROP DATABASE postgres (FORCE)');
	my $db = database_with_log($node, 'postgres', $kind);
	$db->run(q{CREATE TABLE counters (id integer PRIMARY KEY, n integer); CREATE TABLE digests (digest text);
	           CREATE TABLE alarms (finding text); SELECT rowlog.enable('counters'); INSERT INTO counters SELECT generate_series(1, 800), 0});

	my $output = '';
	for (1 .. 3)
	{
		my $seals = $db->run('SELECT count(*) FROM digests');
		my @waits = (start_pgbench($node, $writers, '-T600'), start_sealers(@chores));
		$node->poll_query_until('postgres', "SELECT count(*) > $seals + 40 FROM digests") or die 'no seal commits';
		sleep rand 0.3;
		$node->stop('immediate');
		$output .= $_->() for @waits;
		$node->start;
		$db = session($node);

		# A transaction that was prepared before the crash is still waited for.
		my @prepared = split /\n/, $db->run('SELECT gid FROM pg_prepared_xacts');
		my $sealer = session($node);
		$sealer->block_on('INSERT INTO digests VALUES (rowlog.seal())') if @prepared;
		$db->run(pick('COMMIT', 'ROLLBACK') . " PREPARED '$_'") for @prepared;
		is($sealer->finish, '', 'a seal waits for ' . @prepared . ' prepared transactions') if @prepared;
	}
	unlike($output, qr/ERROR/, 'no call failed');

	my $digest = $db->run('SELECT rowlog.seal()');
	is($db->run('TABLE alarms'), '', 'there was no false alarm');
	whole_ok($node, 'postgres', $digest, 'nor is there now');
	is( $db->run("SELECT finding FROM rowlog.verify(digest => '$digest') WHERE finding ~ 'checked|not yet'"),
		$db->run('SELECT count(*) FROM rowlog') . ' entries checked against the digest',
		'every entry is sealed');
	is( $db->run(
			q{SELECT count(*) FROM digests LEFT JOIN rowlog_seals
			  ON link = split_part(digest, ':', 3)::bigint AND encode(chain, 'hex') = split_part(digest, ':', 5) WHERE link IS NULL}),
		0, 'every digest is of the one chain');
	is($db->run(q{SELECT count(DISTINCT action) FROM rowlog_receipts}), 2, 'entries were erased and pruned meanwhile');
}

for my $kind (@LOG_KINDS)
{
	subtest "a $kind log" => sub { load_test($kind) };
}

subtest 'where it cannot tell which entries are final' => sub {
	my $digest = $node->safe_psql('postgres', 'SELECT rowlog.seal()');
	my $standby = PostgreSQL::Test::Cluster->new('standby');

	$node->backup('copy');
	$standby->init_from_backup($node, 'copy', has_streaming => 1);
	$standby->start;
	like(session($standby)->error('SELECT rowlog.seal()'), qr/^55000 .*standby/s, 'seal refuses on a standby');
	whole_ok($standby, 'postgres', $digest, 'verify works there');

	my ($origin, $central) = map { database_with_log($node, $_, 'plain') } qw(origin central);
	$origin->run('CREATE PUBLICATION entries FOR TABLE rowlog');
	$central->run(
		sprintf 'CREATE SUBSCRIPTION entries CONNECTION $$%s user=postgres$$ PUBLICATION entries
		         WITH (create_slot = false, enabled = false)', $node->connstr('origin'));
	like($central->error('SELECT rowlog.seal()'), qr/^55000 .*subscription/s, 'seal refuses a central log');
};

done_testing();
