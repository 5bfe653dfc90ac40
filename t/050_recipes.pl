# Runs each recipe of docs/recipes.md, in a database of its own.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Rowlog::Document;
use Rowlog::Test;
use Test::More;
use Time::HiRes qw(sleep);

my $doc = Rowlog::Document->new('docs/recipes.md');
my $orders = $doc->take('Recipes');
my $node = start_server('main');
my ($database, $heading, $db);

sub new_database
{
	my ($server, $name) = @_;
	$server->safe_psql('postgres', "CREATE DATABASE $name");
	$server->safe_psql($name, "CREATE EXTENSION rowlog CASCADE; $orders");
	return session($server, db => $name);
}

sub recipe
{
	($heading, my $test) = @_;
	$database = lc substr $heading =~ s/\W+/_/gr, 0, 30;
	$db = new_database($node, $database);
	subtest $heading => $test;
}

sub next_block { return $doc->run($node, $heading, db => $database); }

recipe 'Partition a log by month' => sub {
	next_block();
	my $partitions = q{SELECT count(*) FROM pg_partition_tree('monthly')};
	my $maintain = $doc->take($heading);

	# Move the boundary between this month and the next to a moment from now.
	my ($this, $next) = map { $db->run("SELECT partition_table FROM partman.show_partition_name('public.monthly', (now() + interval '$_ month')::text)") } 0, 1;
	my $boundary = $db->run(q{SELECT now() + interval '2 s'});
	$db->run(
		"DROP TABLE $this, $next;
		 CREATE TABLE $this PARTITION OF monthly FOR VALUES FROM (date_trunc('month', now())) TO ('$boundary');
		 CREATE TABLE $next PARTITION OF monthly FOR VALUES FROM ('$boundary') TO (date_trunc('month', now()) + interval '2 months')");
	my $start = $db->run('SELECT now()');
	my $writes = 0;
	do { $writes++; $db->run('UPDATE orders SET total = total + 1 WHERE id = 1'); sleep 0.05; }
	  until $db->run("SELECT count(*) > 1 FROM $next") eq 't';
	is($db->run('SELECT count(*), count(DISTINCT e.tableoid) FROM monthly_data_op_log JOIN monthly e USING (id)'),
		"$writes|2", 'writes cross a boundary');
	is($db->run("SELECT total FROM rowlog.as_of(NULL::orders, '$start', 1)"), 10, 'so does as_of');

	my $count = $db->run($partitions);
	$db->run(q{UPDATE partman.part_config SET premake = 6});
	$db->run($maintain);
	cmp_ok($db->run($partitions), '>', $count, 'maintenance adds partitions');

	# A negative retention makes this month's partition expire.
	$db->run(q{UPDATE partman.part_config SET retention = now() - (date_trunc('month', now()) + interval '1 month 1 s')});
	$db->run($maintain);
	is($db->run("SELECT to_regclass('$this'), count(*) FROM monthly"), '|2', 'and drops expired ones');
	like($db->error("SELECT rowlog.as_of(NULL::orders, '$start')"), qr/removed from the log/, 'as_of stops there');
	$db->run('DELETE FROM orders');
	is($db->run("SELECT total FROM rowlog.as_of(NULL::orders, (SELECT max(stamp) FROM monthly), 1)"), 10 + $writes, 'and works after it');
	is(next_block(), 0, 'prune keeps what is recent');
};

$doc->all_run_ok;
done_testing();
