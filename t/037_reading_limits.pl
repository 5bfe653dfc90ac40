# Reading a log takes work and memory in proportion to the answer, whatever the log's shape.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Rowlog::Test;
use Test::More;

my $node = start_server('main', conf => 'autovacuum = off');
my $db = session($node);
$db->run(<<'SQL');
SET client_min_messages = warning;

-- The rows and index entries of the log that a query reads, through rowlog's own queries too.
CREATE FUNCTION log_reads(query text, OUT reads bigint) LANGUAGE plpgsql AS $$
BEGIN
    reads := 0;
    FOR sign IN -1 .. 1 BY 2 LOOP
        reads := reads + sign * (
            SELECT sum(pg_stat_get_xact_tuples_returned(relid))
            FROM (SELECT 'rowlog'::regclass UNION ALL
                  SELECT indexrelid FROM pg_index WHERE indrelid = 'rowlog'::regclass) AS log (relid));
        IF sign < 0 THEN
            EXECUTE format('SELECT count(q::text) FROM (%s) q', query);
        END IF;
    END LOOP;
END $$;
SQL

# Gives a schema of its own, with a logged table t.
sub start_case
{
	my ($schema) = @_;
	$db->run(
		"RESET work_mem; CREATE SCHEMA $schema; SET search_path = $schema, public;
		 CREATE TABLE t (id integer PRIMARY KEY, n integer, note text); SELECT rowlog.enable('t')");
}

sub reads_at_most
{
	my ($limit, $query) = @_;
	cmp_ok($db->run("SELECT log_reads(\$q\$$query\$q\$)"), '<=', $limit, $query);
}

subtest 'many transactions that share a stamp' => sub {
	start_case('straddlers');
	$db->run(q{INSERT INTO t VALUES (0, 0)});
	$db->run(join '', map { "BEGIN; INSERT INTO t VALUES ($_); COMMIT;" } 1 .. 3000);
	is($db->run('SELECT count(DISTINCT stamp), count(DISTINCT transaction_id) FROM rowlog'), '2|3001');

	# Compiling a condition for each of them would outlast the timeout.
	$db->run(q{SET jit_above_cost = 0; SET statement_timeout = '20s'});
	is($db->run('SELECT count(*) FROM rowlog.as_of(NULL::t, (SELECT max(stamp) FROM rowlog))'), 1);
	is($db->run(q{SELECT count(*) FROM rowlog.as_of(NULL::t, (SELECT changed_at FROM rowlog WHERE pk = '1000'))}),
		1001, 'each counts from its own last entry');
	$db->run('RESET jit_above_cost; RESET statement_timeout');
};

subtest 'one row, many key changes' => sub {
	start_case('moving');
	$db->run('INSERT INTO t VALUES (0, 0)');
	my $before = $db->run('SELECT now()');
	$db->run('DO $$ BEGIN FOR i IN 1 .. 1500 LOOP UPDATE t SET id = i, n = i; END LOOP; END $$');
	$db->run(q{ANALYZE rowlog; SET work_mem = '64kB'});
	is($db->run("SELECT id, n FROM rowlog.as_of(NULL::t, '$before'$_)"), '0|0') for '', ', 0';
	is($db->run(q{SELECT count(*), max(new_values ->> 'n' COLLATE "C") FROM rowlog.history('t', 700)}), '1501|999');
	reads_at_most(1500 * 6, $_)
	  for "SELECT * FROM rowlog.as_of(NULL::t, '$before', 0)", q{SELECT * FROM rowlog.history('t', 0)},
	  'TABLE transaction_details';
};

subtest 'a row with a long past, and its namesake in another table' => sub {
	start_case('hot');
	$db->run(q{CREATE TABLE other (LIKE t INCLUDING ALL); SELECT rowlog.enable('other');
		INSERT INTO other VALUES (1, 0); INSERT INTO t VALUES (1, 0)});
	$db->run(
		'DO $$ BEGIN FOR i IN 1 .. 3000 LOOP UPDATE t SET n = -i; UPDATE t SET n = i; COMMIT; END LOOP; END $$');
	$db->run('VACUUM ANALYZE rowlog');
	reads_at_most(10, q{SELECT * FROM rowlog.history('other', 1)});
	reads_at_most(6000 * 8, 'TABLE transaction_details');
	is( $db->run(
			q{SELECT count(*) FROM transaction_details WHERE new_value::integer = old_value::integer + 1}),
		3000);
};

subtest 'the views have no made-up cost' => sub {
	for my $clauses ('', q{WHERE table_name = 't'}, q{WHERE author = 'x' ORDER BY id DESC LIMIT 5})
	{
		unlike($db->run("EXPLAIN SELECT id FROM data_op_log $clauses"), qr/entry_weight/, "with '$clauses'");
	}
	reads_at_most(20, q{SELECT * FROM data_op_log WHERE table_name = 'other' ORDER BY id DESC LIMIT 5});
};

subtest 'transaction_details is the same by look-up and by scan' => sub {
	seed();
	start_case('mixed');
	$db->run('INSERT INTO t SELECT i, 0 FROM generate_series(1, 200) i');
	for (1 .. 250)
	{
		my @commands = map {
			my ($id, $to, $n) = (1 + int rand 200, 1 + int rand 260, int rand 4);
			pick(
				"UPDATE t SET n = $n WHERE id BETWEEN $id AND $id + 9",
				"UPDATE t SET note = '$n' WHERE id % 20 = $id % 20",
				"UPDATE t SET id = $to WHERE id = $id AND NOT EXISTS (SELECT FROM t WHERE id = $to); "
				  . "UPDATE t SET n = $n WHERE id = $to",
				"DELETE FROM t WHERE id = $id; INSERT INTO t VALUES ($id, $n)")
		} 0 .. rand 5;
		$db->run(join '; ', @commands);
	}

	# A query of its own for each entry never gets as far as reading ranges of transactions.
	$db->run(<<'SQL');
ANALYZE rowlog;
CREATE FUNCTION details_of(entry bigint) RETURNS SETOF transaction_details LANGUAGE plpgsql
    AS 'BEGIN RETURN QUERY SELECT * FROM transaction_details WHERE id = entry; END';
CREATE TABLE looked_up AS SELECT d.* FROM rowlog e, details_of(e.id) d;
SQL
	cmp_ok($db->run('SELECT count(*) FROM looked_up'), '>', 2000);
	for my $case ([ '64kB', '' ], [ '4MB', '' ], [ '64kB', 'ORDER BY id DESC' ])
	{
		$db->run("SET work_mem = '$case->[0]'");
		is( $db->run(
				"WITH scanned AS (TABLE transaction_details $case->[1])
				 (TABLE scanned EXCEPT ALL TABLE looked_up) UNION ALL (TABLE looked_up EXCEPT ALL TABLE scanned)"),
			'',
			"with @$case");
	}
};

subtest 'rows that one transaction updates in turn' => sub {
	start_case('passes');
	$db->run('INSERT INTO t SELECT i, 0 FROM generate_series(1, 100) i');
	$db->run(q{DO $$ BEGIN FOR i IN 1 .. 60 LOOP UPDATE t SET note = i || repeat('x', 500); END LOOP; END $$});
	$db->run(q{ANALYZE rowlog; SET work_mem = '64kB'});
	reads_at_most(6100 * 8, 'TABLE transaction_details');
	is($db->run(q{SELECT count(*) FROM transaction_details WHERE new_value #>> '{}' LIKE '60x%'}), 100);
};

subtest 'many versions of a large value' => sub {
	plan skip_all => 'needs /proc' unless -r '/proc/self/status';
	plan skip_all => 'the sanitizers keep freed memory' if $ENV{ASAN_OPTIONS};
	start_case('large');
	$db->run(q{INSERT INTO t VALUES (1, 0, '')});
	my $before = $db->run('SELECT now()');
	$db->run(q{DO $$ BEGIN FOR i IN 1 .. 100 LOOP UPDATE t SET note = i || repeat('x', 400000); END LOOP; END $$});

	# All the values together take 80 MB.
	my $peak = q{SELECT substring(pg_read_file('/proc/self/status') FROM 'VmHWM:\s*(\d+)')::integer / 1024};
	for my $source (
		"rowlog.as_of(NULL::t, '$before')", "rowlog.as_of(NULL::t, '$before', 1)",
		q{rowlog.history('t', 1)}, 'transaction_details', q{rowlog.erase('t', 1)})
	{
		my ($start, $count, $end) = split /\n/,
		  $node->safe_psql('postgres', "SET search_path = large, public; $peak; SELECT count(*) FROM $source; $peak");
		ok($count > 0 && $end - $start < 40, "$source takes few values") or diag "$start MB, then $end MB";
	}
};

subtest 'ids that go back' => sub {
	start_case('restarted');
	$db->run(q{INSERT INTO t VALUES (1, 0), (2, 0); SELECT setval('rowlog_id_seq', 1000)});
	my $before = $db->run('SELECT now()');
	$db->run('UPDATE t SET n = 1');
	my $between = $db->run('SELECT now()');
	$db->run(q{SELECT setval('rowlog_id_seq', 10); UPDATE t SET n = 0 WHERE id = 1});
	like($db->error("SELECT * FROM rowlog.$_"), qr/^55000 .*sequence is set back/, $_)
	  for q{history('t', 1)}, "as_of(NULL::t, '$before')", "as_of(NULL::t, '$before', 1)";
	is($db->run("SELECT n FROM rowlog.as_of(NULL::t, '$between', 1)"), 1, 'a later time is in reach');
	is($db->run(q{SELECT rowlog.erase('t', 1)}), 3, 'erase needs no order');

	$db->run(q{SELECT setval('rowlog_id_seq', 2000); UPDATE t SET n = 2 WHERE id = 2});
	$db->run(q{UPDATE rowlog SET stamp = stamp - interval '5 s', changed_at = changed_at - interval '5 s' WHERE id > 2000});
	is($db->run(q{SELECT string_agg(new_values ->> 'n', ' ') FROM rowlog.history('t', 2)}),
		'0 1 2', 'a clock that steps back changes nothing');
};

subtest 'revert across ids that go back' => sub {
	start_case('restarted_revert');
	$db->run($_) for 'INSERT INTO t VALUES (1, 0)', q{SELECT setval('rowlog_id_seq', 1000)}, 'UPDATE t SET n = 1',
	  q{SELECT setval('rowlog_id_seq', 10)}, 'UPDATE t SET n = 0';
	like($db->error('SELECT rowlog.revert(entries => ARRAY[11, 1001])'), qr/^55000 .*sequence is set back/, 'is refused');
	is($db->run('SELECT n FROM t'), 0, 'and changes nothing');
};

subtest 'a snapshot from before the log was rewritten' => sub {
	start_case('rewritten');
	$db->run('INSERT INTO t VALUES (1, 0)');
	my $reader = session($node);
	for my $call (q{history('t', 1)}, q{history_tree('t', 1)}, q{blame('t', 1)}, 'as_of(NULL::t, now())')
	{
		$reader->run('SET search_path = rewritten, public');
		$reader->run('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT');
		$db->run('ALTER TABLE rowlog ADD extra float DEFAULT random(); ALTER TABLE rowlog DROP extra');
		like($reader->error("SELECT * FROM rowlog.$call"), qr/^40001 .*after this snapshot was taken/, $call);
		$reader->run('ROLLBACK');
	}
	is($reader->run(q{SELECT count(*) FROM rowlog.history('t', 1)}), 1, 'a new snapshot reads it');
};

subtest 'READ COMMITTED, waiting behind a command that moves the entries' => sub {
	start_case('waiting');
	$db->run('INSERT INTO t VALUES (1, 0)');
	my $reader = session($node);
	$reader->run('SET search_path = waiting, public');
	for my $call (qw(history history_tree blame))
	{
		my $count = "SELECT count(*) FROM rowlog.$call('t', 1)";
		my $expected = $reader->run($count);
		for (
			[ 'SELECT', 'CLUSTER rowlog USING rowlog_pkey' ],
			[ 'SELECT', 'ALTER TABLE rowlog ADD extra float DEFAULT random(); ALTER TABLE rowlog DROP extra' ],
			[ 'SELECT rowlog.create_log(packed => true), rowlog.pack()', 'SELECT rowlog.unpack()' ])
		{
			my ($setup, $command) = @$_;
			$db->run($setup);
			$db->run("BEGIN; $command");
			$reader->block_on("SELECT set_config('test.found', ($count)::text, false)");
			$db->run('COMMIT');
			is($reader->finish || $reader->run('SHOW test.found'), $expected, "$call after $command");
		}
	}
};

done_testing();
