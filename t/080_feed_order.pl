# The feed equals a plain SQL twin, from any bookmark and with any max, on logs whose transactions
# overlap in every way.  A call reads little more than it gives, and waits only for the log's writers.
use strict;
use warnings;

use List::Util qw(max);
use Rowlog::Evidence;
use Rowlog::Test;
use Test::More;

note 'seed ', seed();
my $node = start_server('main', conf => 'fsync = off');

# Returns pairs of id and bookmark.
sub feed
{
	my ($db, $bookmark, $max) = @_;
	return @{ $db->dbh->selectall_arrayref('SELECT id, bookmark FROM rowlog.feed($1, $2)', undef, $bookmark, $max) };
}

# Keeps a random part of some calls' rows.
sub consume
{
	my ($db, $state) = @_;
	my @rows = feed($db, $state->{bookmark}, pick(1, 7, 100, 1000, 20_000)) or return 0;
	splice @rows, 1 + int rand @rows if rand 3 < 1;
	push @{ $state->{ids} }, map { $_->[0] } @rows;
	$state->{bookmark} = $rows[-1][1];
	$state->{longest} = max($state->{longest} // 0, length $state->{bookmark});
	return 1;
}

my $twin = <<'SQL';
SELECT id FROM (SELECT id, transaction_id FROM rowlog UNION ALL SELECT id, transaction_id FROM rowlog_receipts) e
ORDER BY max(id) OVER (PARTITION BY transaction_id), id
SQL

for my $kind (qw(plain partitioned packed))
{
	my $db = database_with_log($node, $kind, $kind);
	my @writers = map { session($node, db => $kind) } 0 .. 7;
	my (%open, %early, %late);

	$db->run(q{CREATE TABLE t (id serial PRIMARY KEY); SELECT rowlog.enable('t'); INSERT INTO t DEFAULT VALUES});
	for my $round (1 .. 3)
	{
		for (1 .. 500)
		{
			# The higher a writer's number, the longer its transactions.
			my $number = int(8 * rand()**3);
			my $writer = $writers[$number];
			my $rows = rand 40 < 1 ? pick(600, 2000) : pick(1, 1, 3, 30);
			$writer->run(($open{$number}++ ? '' : 'BEGIN;') . "INSERT INTO t SELECT FROM generate_series(1, $rows)");
			next if rand(1 + $number) > 0.8;
			$writer->run(rand 8 < 1 ? 'ROLLBACK' : 'COMMIT');
			delete $open{$number};
			$db->run(q{SELECT rowlog.erase('t', 1)}) if rand 20 < 1;
		}
		$writers[$_]->run('COMMIT') for keys %open;
		%open = ();
		$db->run('SELECT rowlog.pack()') if $kind eq 'packed' && $round == 2;
		consume($db, \%early) for 1 .. 8;
	}
	for my $state (\%early, \%late)
	{
		1 while consume($db, $state);
		ok(join("\n", @{ $state->{ids} }) eq $db->run($twin), "$kind: all " . @{ $state->{ids} } . ' rows come once, in order');
		cmp_ok($state->{longest}, '<', 140, 'bookmarks are short');
	}
}

subtest 'open transactions' => sub {
	my $db = database_with_log($node, 'waits', 'plain');
	my ($early, $late, $other) = map { session($node, db => 'waits') } 1 .. 3;
	my %seen;
	my $next = sub {
		my @rows = feed($db, $seen{bookmark}, 1000);
		$seen{bookmark} = $rows[-1][1] if @rows;
		return join ' ', map { $_->[0] } @rows;
	};

	$db->run(q{CREATE TABLE orders (id integer PRIMARY KEY, status text); CREATE TABLE unlogged (n integer);
	           SELECT rowlog.enable('orders'); INSERT INTO orders VALUES (1, 'open')});
	is($next->(), '1', 'the first entry');

	# By transaction id, the second of these changes would come first.
	$early->run('BEGIN; INSERT INTO unlogged VALUES (1)');
	$other->run('BEGIN; INSERT INTO unlogged VALUES (2)');
	$db->run(q{UPDATE orders SET status = 'paid'});
	$early->run(q{UPDATE orders SET status = 'shipped'; COMMIT});
	is($db->run("SELECT new_values ->> 'status' FROM rowlog.feed('$seen{bookmark}')"),
		"paid\nshipped", 'a row\'s changes are in order, and a writer of other tables delays nothing');
	$other->run('COMMIT');
	$next->();

	$early->run('BEGIN; INSERT INTO orders VALUES (4)');
	$db->run('INSERT INTO orders VALUES (5)');
	$late->run('BEGIN; INSERT INTO orders VALUES (6)');
	$early->run('INSERT INTO orders VALUES (7); COMMIT');
	is($next->(), '5', 'a transaction waits until its last id is final');
	is($next->(), '',  'and then there is no row');
	$late->run('INSERT INTO orders VALUES (8); COMMIT');
	is($next->(), '4 7 6 8', 'both come whole, with their entries from before the bookmark');
};

subtest 'a consumer that is far behind' => sub {
	my $db = database_with_log($node, 'behind', 'plain');
	my @slow = map { session($node, db => 'behind') } 0 .. 1;
	my $insert = 'INSERT INTO t DEFAULT VALUES';

	# One transaction spans the log, and twenty span a twentieth each.
	$db->run(q{CREATE TABLE t (id serial PRIMARY KEY); SELECT rowlog.enable('t'); SET max_parallel_workers_per_gather = 0});
	$slow[0]->run("BEGIN; $insert");
	for (1 .. 20)
	{
		$slow[1]->run("BEGIN; $insert");
		$db->run('DO $$ BEGIN FOR i IN 1 .. 300 LOOP INSERT INTO t SELECT FROM generate_series(1, 10); COMMIT; END LOOP; END $$');
		$slow[1]->run("$insert; COMMIT");
	}
	$slow[0]->run("$insert; COMMIT");

	my $read = q{SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = 'rowlog'};
	my ($bookmark, $given);
	$db->run('BEGIN');
	my $before = $db->run($read);
	while (my @rows = feed($db, $bookmark, 200))
	{
		$given += @rows;
		$bookmark = $rows[-1][1];
	}
	is($given, 60_042, 'it gets every entry');
	cmp_ok(($db->run($read) - $before) / $given, '<', 10, 'and 300 calls read the log only a few times');
	$before = $db->run($read);
	feed($db, $bookmark, 200);
	cmp_ok($db->run($read) - $before, '<', 5, 'an idle call reads next to nothing');
	$db->run('COMMIT');
};

subtest 'more transactions than memory holds' => sub {
	my $db = database_with_log($node, 'many', 'plain');

	# Pairs of transactions that overlap, and all their ids once more, as after a restore.
	$db->run(q{CREATE TABLE t (id integer PRIMARY KEY); SET work_mem = '64kB';
	           INSERT INTO rowlog (stamp, transaction_id, rel, operation, data_old, data_new)
	           SELECT to_timestamp(i / 20000), 1 + i % 20000 / 4 * 2 + i % 2, 't', 'INSERT', '', '' FROM generate_series(0, 39999) i});
	ok( $db->run('SELECT id FROM rowlog.feed(max => 100000)') eq
		  $db->run('SELECT id FROM rowlog ORDER BY max(id) OVER (PARTITION BY transaction_id, stamp), id'),
		'they come whole and in order');
};

done_testing();
