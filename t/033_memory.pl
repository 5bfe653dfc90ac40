# A connection's memory is flat over many transactions, with DDL and errors mixed in.
# ROWLOG_TRANSACTIONS sets how many.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Rowlog::Test;
use Test::More;

my $total = $ENV{ROWLOG_TRANSACTIONS} // 20_000;
my $node = start_server('main');
my $db = session($node);
$db->run(<<'SQL');
CREATE TABLE t (id integer PRIMARY KEY, n integer, doc jsonb, at timestamptz, secret text);
SELECT rowlog.enable('t', 'mask=>secret');
ALTER TABLE rowlog ADD CHECK (op_type <> 'refused');
SQL

# Each is a transaction, and the SQLSTATE that it ends with.
my @often = (
	[q{INSERT INTO t VALUES (1, 0, '{"a": [1]}', now(), 'x')}],
	[q{SELECT rowlog.set_context('someone', meta => '{}'); UPDATE t SET n = n + 1, at = now()}],
	[ q{SET LOCAL rowlog.op_type = 'refused'; UPDATE t SET n = n + 1}, '23514' ],
	[q{BEGIN; SAVEPOINT s; UPDATE t SET n = -1; ROLLBACK TO s; UPDATE t SET doc = '{"a": [2]}'; COMMIT}],
	[q{DELETE FROM t}],);
my @seldom = (
	[q{INSERT INTO t VALUES (2, 0)}],
	[q{ALTER TABLE t RENAME secret TO s; UPDATE t SET n = 1; ALTER TABLE t RENAME s TO secret}],
	[q{ALTER TABLE rowlog ALTER is_bot SET DEFAULT false; UPDATE t SET n = 2}],
	[ q{SELECT rowlog.enable('t', 'diff=>nothing')}, '42703' ],
	[ q{SET LOCAL rowlog.meta = '['; UPDATE t SET n = 3}, '22P02' ],
	[q{SELECT rowlog.history('t', 2), rowlog.as_of(NULL::t, now(), 2, true)}],
	[q{SELECT * FROM data_op_log JOIN transaction_details USING (id) ORDER BY id DESC LIMIT 5}],
	[q{SELECT rowlog.revert(entry => (SELECT max(id) FROM rowlog))}],
	[q{SELECT rowlog.erase('t', 2), rowlog.skip('t', 'a reason'); TRUNCATE t}],
	[q{SELECT rowlog.prune('rowlog', now())}],);
my @round = ((@often) x 98, @seldom);

sub run_transactions
{
	my ($count) = @_;
	for my $i (0 .. $count - 1)
	{
		my ($sql, $state) = @{ $round[ $i % @round ] };
		my $error = $db->error($sql);
		die "$sql: got \"$error\"" if substr($error, 0, 5) ne ($state // '');
	}
}

# The bytes in memory contexts.
sub memory
{
	return $db->run('SELECT sum(used_bytes) FROM pg_backend_memory_contexts');
}

$db->run('SET log_min_messages = fatal');
memory();
run_transactions(10 * @round);
my $before = memory();
run_transactions($total);
my $growth = memory() - $before;
note "$total transactions added $growth bytes to $before";

# Even the smallest allocation in one transaction in five would be more.
cmp_ok($growth, '<', 32 * 1024, 'memory is flat');

done_testing();
