# A packed log and a plain one get the same random work, and must give the same answers.
use strict;
use warnings;

use Rowlog::Test;
use Test::More;

note 'seed ', seed();
my $node = start_server('main');
my $db = session($node);

for my $schema (qw(plain packed))
{
	$db->run(<<"SQL");
SET client_min_messages = error;
CREATE SCHEMA $schema;
SET search_path = $schema, public;
SELECT rowlog.create_log(packed => '$schema' = 'packed');
CREATE TABLE orders (id integer PRIMARY KEY, n integer, note text, doc jsonb);
CREATE TABLE lines (id text PRIMARY KEY, order_id integer REFERENCES orders ON DELETE CASCADE ON UPDATE CASCADE, v text);
CREATE INDEX ON lines (order_id);
SELECT rowlog.enable('orders'), rowlog.enable('lines');
SQL
}

# What the twins share of an entry.  They write in one transaction, so even their stamps agree.
my $columns = 'id, transaction_id, stamp, table_name, operation, pk, old_pk, data_old, data_new, layout, author,
               op_note, revision_id, is_bot, meta, login_role, prior_command_id IS NULL';

sub in_both
{
	my ($sql) = @_;
	return map { $db->run("SET search_path = $_, public; $sql") } qw(plain packed);
}

sub some_orders
{
	my $first = int rand 3000;
	return ($first, $first + pick(0, 3, 17, 30, 200, 1500));
}

sub some_write
{
	my ($first, $last) = some_orders();
	my $these = "id BETWEEN $first AND $last";
	my $n = int rand 1000;
	return pick(
		("INSERT INTO orders SELECT i, $n, nullif('né' || i % 7, 'né0'), jsonb_build_array(i)
		  FROM generate_series($first, $last) i ON CONFLICT (id) DO UPDATE SET n = excluded.n") x 2,
		"INSERT INTO lines SELECT md5(id || '/$n') || 'ü', id, '' FROM orders WHERE $these ORDER BY id ON CONFLICT DO NOTHING",
		"UPDATE orders SET n = n + id % 2, note = CASE WHEN id % 3 = 0 THEN repeat(md5('$n'), id % 40) ELSE note END WHERE $these",
		"UPDATE orders SET id = id + 10000 WHERE $these AND id + 10000 NOT IN (SELECT id FROM orders)",
		"DELETE FROM orders WHERE $these AND id % 5 = 0",
		"SELECT rowlog.set_context(author => 'a$n', revision_id => 'r$n', meta => '{\"n\": $n.0}', is_bot => $n > 500)");
}

sub write_transaction
{
	$db->run('BEGIN');
	for (0 .. rand 4)
	{
		$db->run('SAVEPOINT s');
		in_both(some_write());
		$db->run(pick('RELEASE s', 'RELEASE s', 'ROLLBACK TO s'));
	}
	$db->run(pick(('COMMIT') x 7, 'ROLLBACK'));
}

# A value that a random entry has in a column, as a literal.
sub some
{
	my ($column) = @_;
	my $place = rand;
	return $db->run(
		"SELECT quote_nullable((SELECT $column FROM plain.rowlog ORDER BY id LIMIT 1
		                        OFFSET (SELECT floor(count(*) * $place) FROM plain.rowlog)))");
}

sub some_condition
{
	my $column = pick(qw(id id pk pk old_pk table_name transaction_id stamp operation rel));
	return q{rel = '} . pick(qw(orders lines)) . q{'::regclass} if $column eq 'rel';
	return pick("$column = " . some($column),
		"$column IN (" . join(', ', map { some($column) } 0 .. rand 6) . ')',
		"$column " . pick(qw(< <= > >=)) . ' ' . some($column));
}

my ($answers, @differences) = (0);

sub compare
{
	my ($sql) = @_;
	my ($plain, $packed) = in_both($sql);
	$answers++ if length $plain;
	push @differences, $sql if $plain ne $packed;
}

# The same plans make the twins change their rows in the same order.
$db->run('SET enable_seqscan = off; SET enable_bitmapscan = off; SET jit = off');
for my $round (1 .. 50)
{
	write_transaction();
	my $key = (some_orders())[0];
	$db->run(q{SELECT rowlog.pack('packed.rowlog', } . pick('now()', 'coalesce(' . some('stamp') . ', now())') . ')')
	  if rand 3 < 1;
	compare("SELECT rowlog.erase('orders', $key, " . pick('NULL', q{'{note}'}) . ')') if rand 3 < 1;
	compare(q{SELECT rowlog.erase_column('lines', 'v')}) if $round == 20;
	compare(q{SELECT rowlog.prune('rowlog', } . some('stamp') . ')') if $round == 25;
	$db->run(q{SELECT rowlog.unpack('packed.rowlog'); SELECT rowlog.create_log('packed.rowlog', true)}) if $round == 30;

	compare("SELECT id, operation, old_values, new_values FROM rowlog.history('orders', $key)");
	compare("SELECT md5(string_agg(e::text, '')) FROM (SELECT $columns FROM rowlog WHERE "
		  . join(' AND ', map { some_condition() } 0 .. rand 2)
		  . ' ORDER BY id '
		  . pick('', 'DESC', 'LIMIT 40', 'DESC LIMIT 40') . ') e')
	  for 1 .. 5;
}
compare("SELECT $columns FROM rowlog ORDER BY id");
compare('SELECT id, data_id, raw_data, diff, json_diff FROM data_op_log ORDER BY id');
compare('SELECT id, thing_id, property_name, old_value, new_value FROM transaction_details ORDER BY 1 DESC, 3 LIMIT 2000');

is_deeply(\@differences, [], 'every answer is the same');
cmp_ok($answers, '>', 150, 'and most had rows');
cmp_ok($db->run('SELECT count(*) FROM packed.rowlog_packs'), '>', 5, 'entries lay in packs');

done_testing();
