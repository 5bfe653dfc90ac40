# Follows docs/guides/partitioning.md under write load.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Rowlog::Document;
use Rowlog::Test;
use Test::More;
use Time::HiRes qw(sleep);

my $guide = Rowlog::Document->new('docs/guides/partitioning.md');
my $node = start_server('main');
my $db = session($node);
my @as_keeper = (extra_params => [qw(-U keeper)]);
note 'seed ', seed();

$db->run($_) for split /\n/, <<'SQL';
CREATE ROLE keeper LOGIN; CREATE ROLE shop; CREATE ROLE reader; CREATE ROLE narrow; GRANT CREATE ON SCHEMA public TO keeper, shop
SET ROLE keeper; SELECT rowlog.create_log(); ALTER TABLE rowlog ADD origin text DEFAULT 'here'; CREATE INDEX ON rowlog (author)
GRANT INSERT ON rowlog TO shop; GRANT SELECT (id) ON rowlog TO narrow
CREATE VIEW mine WITH (security_invoker) AS SELECT id, pk FROM rowlog; CREATE VIEW on_top AS TABLE transaction_details
GRANT SELECT ON rowlog, data_op_log, mine TO reader WITH GRANT OPTION
ALTER TABLE rowlog ENABLE ROW LEVEL SECURITY; CREATE POLICY one ON rowlog FOR SELECT TO reader USING (pk = '1')
SET ROLE shop; CREATE TABLE orders AS SELECT g AS id, 0 AS total, 'secret' AS pin FROM generate_series(1, 100) g
ALTER TABLE orders ADD PRIMARY KEY (id); ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO keeper; GRANT SELECT ON orders TO keeper
RESET ROLE; SELECT rowlog.watch_schema('public', args => '{mask=>pin}')
UPDATE orders SET pin = 'pruned'
SELECT rowlog.seal()
SELECT rowlog.prune('rowlog', now())
SQL
my $start = $db->run('SELECT now()');
$db->run($_) for 'UPDATE orders SET total = total + 1', q{UPDATE orders SET pin = 'erased' WHERE id = 100};
my $digest = $db->run('SELECT rowlog.seal()');
my $VERIFY = "SELECT bool_and(ok) FROM rowlog.verify('rowlog', '$digest')";

sub refused
{
	my ($setup, $error) = @_;
	like($db->error("BEGIN; $setup; SELECT rowlog.partition_log('rowlog', now() + '1 day')"), $error, "refused: $setup");
	return $db->run('ROLLBACK');
}
refused('SET LOCAL ROLE shop', qr/^42501 /);
refused('SET TRANSACTION ISOLATION LEVEL REPEATABLE READ', qr/READ COMMITTED/);
refused(q{SELECT rowlog.partition_log('rowlog', now())}, qr/in the future/);
refused(q{SELECT rowlog.partition_log('rowlog', NULL)}, qr/must not be NULL/);
refused(q{SELECT rowlog.partition_log('orders', now() + '1 day')}, qr/cannot be used as a log/);
refused(q{SELECT rowlog.partition_log('rowlog', now() + '1 day')}, qr/partitioned already/);
refused(q{ALTER TABLE rowlog DROP origin; SELECT rowlog.create_log(packed => true)}, qr/unpack/);
refused($_, qr/^2BP01 /)
  for 'CREATE MATERIALIZED VIEW m AS TABLE rowlog', 'CREATE PUBLICATION p FOR TABLE rowlog', 'CREATE PUBLICATION p FOR ALL TABLES',
  'CREATE FUNCTION f() RETURNS bigint RETURN (SELECT count(*) FROM rowlog)', 'CREATE TABLE notes (entry bigint REFERENCES rowlog)',
  'CREATE TABLE heir () INHERITS (rowlog)',
  'CREATE TRIGGER t BEFORE UPDATE ON rowlog FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger()';

my $STATE = <<'SQL';
SELECT relname, relowner, (SELECT array_agg(a::text ORDER BY a::text) FROM unnest(relacl) a)::text, relrowsecurity,
       CASE relkind WHEN 'v' THEN reloptions::text || pg_get_viewdef(oid) END
FROM pg_class WHERE relname IN ('rowlog', 'data_op_log', 'transaction_details', 'mine', 'on_top', 'rowlog_seals')
UNION ALL SELECT attname, 0, attacl::text, NULL, NULL FROM pg_attribute WHERE attrelid = 'rowlog'::regclass AND attacl IS NOT NULL
UNION ALL SELECT policyname, 0, p::text, NULL, NULL FROM pg_policies p WHERE tablename = 'rowlog'
UNION ALL SELECT rel::text, 0, s::text, NULL, NULL FROM rowlog.status s
UNION ALL SELECT table_name, 0, g::text, NULL, NULL FROM rowlog.gaps g
ORDER BY 1
SQL
my $state = $db->run($STATE);

# The server says at DEBUG1 when it builds an index or scans a table for a constraint.
my $load = start_pgbench($node, "\\set id random(1, 99)\nUPDATE orders SET total = total + 1 WHERE id = :id;\n", qw(-T 4 -R 400 -M prepared));
$node->poll_query_until('postgres', 'SELECT count(*) > 200 FROM rowlog') or die 'no load';
my ($status, undef, $messages) = $node->psql(
	'postgres',
	join('', $guide->take('Prepare'), $guide->take('Prepare'), "SET client_min_messages = debug1;\n", $guide->take('Switch')) =~ s/'2s'/'2min'/gr,
	@as_keeper);
is($status, 0, 'the conversion runs') or diag $messages;
like($messages, qr/partition constraint for table "rowlog_first" is implied/, 'attaching reads no entry');
unlike($messages, qr/building index|verifying table|rewriting table/, 'nor does anything else under the lock');
my $at_switch = $db->run('SELECT count(*) FROM rowlog');
is($db->run($STATE), $state, 'views, grants, policies, arguments and gaps are as they were');

my $job = $guide->take('Add and drop partitions');
$node->safe_psql('postgres', $job, @as_keeper) for 1, 2;
is($db->run(q{SELECT count(*) FROM pg_partition_tree('rowlog') WHERE isleaf}), 3, 'the job adds two months, once');
my ($writes) = $load->() =~ /actually processed: (\d+)\n.*failed transactions: 0 /s;
my $entries = $db->run('SELECT count(*) FROM rowlog');
is($entries, 101 + $writes, 'each write has one entry');
is($db->run('SELECT sum(total) FROM orders'), 100 + $writes, 'and none failed');
note $entries - $at_switch, ' of them came after the switch';

is($db->run("SELECT sum(total) FROM rowlog.as_of(NULL::orders, '$start', partial => true)"), 0, 'as_of goes back across the switch');
like($db->error("SELECT rowlog.as_of(NULL::orders, (SELECT max(at) FROM rowlog.journal WHERE event = 'covered'), partial => true)"),
	qr/removed from the log/, 'but not past the earlier prune');
is($db->run(q{SELECT count(*) = (SELECT total FROM orders WHERE id = 1) FROM rowlog.history('orders', 1)}), 't', 'history has each entry once');
is($db->run(q{SELECT rowlog.erase('orders', 100)}), 2, 'erase works');
is($db->run($VERIFY), 't', 'the old digest holds');

# An entry of a later month, which only the new partitions can hold.
$db->run(q{UPDATE orders SET total = total + 1 WHERE id = 1});
$db->run(q{INSERT INTO rowlog (stamp, rel, operation, pk, data_old, data_new) VALUES (now() + '2 months', 'orders', 'INSERT', '1', '', 'a=>1')});
my $of_one = $db->run(q{SELECT count(*) FROM rowlog WHERE pk = '1'});
is($db->run("SET ROLE reader; SELECT count(*) FROM $_"), $of_one, "$_ reads all partitions, under the policy") for qw(mine data_op_log);
like($db->error('TABLE rowlog_first'), qr/^42501 /, 'the old table has no grants left');
$db->run(q{RESET ROLE; DELETE FROM rowlog WHERE stamp > now()});
is($db->run(q{SET ROLE shop; CREATE TABLE later AS SELECT 1 AS id; RESET ROLE; SELECT count(*) FROM rowlog WHERE table_name = 'later'}), 1, 'the watch goes on');

$digest = $db->run('SELECT rowlog.seal()');
$VERIFY = "SELECT bool_and(ok) FROM rowlog.verify('rowlog', '$digest')";
$node->safe_psql('postgres', 'CREATE DATABASE copy');
$node->safe_psql('copy', scalar((run_command([ 'pg_dump', $node->connstr('postgres') ]))[0]));
is($node->safe_psql('copy', $VERIFY), 't', 'a dump restores and verifies');

# The job as it would run fifteen months on.
$node->safe_psql('postgres', $job =~ s/now\(\)/(now() + interval '15 months')/gr, @as_keeper);
is($db->run(q{SELECT to_regclass('rowlog_first'), pg_get_serial_sequence('rowlog', 'id')}), '|public.rowlog_id_seq', 'the first partition expires');
is($db->run($VERIFY), 't', 'which leaves the seals true');
like($db->error("SELECT rowlog.as_of(NULL::orders, '$start', partial => true)"), qr/removed from the log/, 'and as_of refuses');

subtest 'With pg_partman' => sub {
	my $heading = 'With pg_partman';
	my ($create, $call, $configure, $maintain) = map { $guide->take($heading) } 1 .. 4;
	$node->safe_psql('postgres', 'CREATE DATABASE partman');
	$db = session($node, db => 'partman');
	my $version = $db->run(q{SELECT default_version FROM pg_available_extensions WHERE name = 'pg_partman'})
	  or plan skip_all => 'this server has no pg_partman';
	$call =~ s/\);/, p_type => 'native');/ if $version =~ /^4\./;
	$db->run('CREATE EXTENSION rowlog CASCADE; CREATE TABLE orders AS SELECT 1 AS id, 10 AS total; ALTER TABLE orders ADD PRIMARY KEY (id)');
	$db->run($_) for $create, $call, $configure;

	# Move the boundary between this month and the next to a moment from now.
	my ($this, $next) = map { $db->run("SELECT partition_table FROM partman.show_partition_name('public.monthly', (now() + interval '$_ month')::text)") } 0, 1;
	my $soon = $db->run(q{SELECT now() + interval '2 s'});
	$db->run(
		"DROP TABLE $this, $next;
		 CREATE TABLE $this PARTITION OF monthly FOR VALUES FROM (date_trunc('month', now())) TO ('$soon');
		 CREATE TABLE $next PARTITION OF monthly FOR VALUES FROM ('$soon') TO (date_trunc('month', now()) + interval '2 months')");
	my $before = $db->run('SELECT now()');
	my $count = 0;
	do { $count++; $db->run('UPDATE orders SET total = total + 1'); sleep 0.05; }
	  until $db->run("SELECT count(*) > 1 FROM $next") eq 't';
	is($db->run('SELECT count(*) FROM monthly_data_op_log'), $count, 'writes cross a boundary');
	is($db->run("SELECT total FROM rowlog.as_of(NULL::orders, '$before', 1)"), 10, 'so does as_of');

	my $PARTITIONS = q{SELECT count(*) FROM pg_partition_tree('monthly')};
	my $partitions = $db->run($PARTITIONS);
	$db->run("UPDATE partman.part_config SET premake = 6; $maintain");
	cmp_ok($db->run($PARTITIONS), '>', $partitions, 'maintenance adds partitions');

	# A negative retention makes this month's partition expire.
	$db->run(q{UPDATE partman.part_config SET retention = now() - (date_trunc('month', now()) + interval '1 month 1 s')});
	$db->run($maintain);
	is($db->run("SELECT to_regclass('$this')"), '', 'and drops expired ones');
};

$guide->all_run_ok;
done_testing();
