# A bookmark goes on wherever that is safe, and is refused with the cause wherever it is not.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Rowlog::Evidence;
use Rowlog::Test;
use Test::More;

my $node = start_server('main', allows_streaming => 1, conf => 'fsync = off');
my ($db, $name);
my $databases = 0;

# Each argument is a transaction that inserts so many rows.
sub insert
{
	my @sizes = @_;
	$db->run("INSERT INTO t SELECT FROM generate_series(1, $_)") for @sizes;
}

sub new_log
{
	my ($kind, @sizes) = @_;
	$name = 'db' . ++$databases;
	$db = database_with_log($node, $name, $kind);
	$db->run(q{CREATE TABLE t (id serial PRIMARY KEY); SELECT rowlog.enable('t')});
	insert(@sizes);
}

sub bookmark_at { my ($id) = @_; return $db->run("SELECT bookmark FROM rowlog.feed(NULL, 100000) WHERE id = $id"); }

# The number of rows, or the error.
sub resume
{
	my ($bookmark, $where) = @_;
	my ($count, $error) = ($where // $db)->attempt("SELECT count(*) FROM rowlog.feed('$bookmark', 100000)");
	return $error || $count;
}

sub refused
{
	my ($outcome, $cause, $what) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	like($outcome, qr/^55000 .*cannot go on from this bookmark.*$cause/s, $what);
}

sub prune_before { my ($id) = @_; return $db->run("SELECT rowlog.prune('rowlog', (SELECT stamp FROM rowlog WHERE id = $id))"); }

sub restored
{
	my $copy = 'db' . ++$databases;
	my $file = PostgreSQL::Test::Utils::tempdir() . '/dump.sql';
	$node->safe_psql('postgres', "CREATE DATABASE $copy");
	PostgreSQL::Test::Utils::system_or_bail('pg_dump', '-f', $file, $node->connstr($name));
	$node->safe_psql($copy, "\\i $file");
	return session($node, db => $copy);
}

for my $kind (qw(plain partitioned packed))
{
	subtest "removals from a $kind log" => sub {
		new_log($kind, 1000, 1000, 5, 5);
		my %at = map { $_ => bookmark_at($_) } 1000, 1500, 2000, 2005, 2010;
		if ($kind eq 'packed')
		{
			$db->run($_) for 'SELECT rowlog.pack()', 'SELECT rowlog.unpack()';
			is(resume($at{1500}), 510, 'after unpack');
			$db->run($_) for 'SELECT rowlog.create_log(packed => true)', 'SELECT rowlog.pack()';
			is(resume($at{1500}), 510, 'after pack');
		}
		is(prune_before(2001), 2000, 'two transactions are pruned');
		refused(resume($at{$_}), 'prune.. removed entries up to id 2000', "a bookmark at $_ is refused") for 1000, 1500;
		is(resume($at{2000}), 10, 'one at the last pruned entry goes on');
		is(resume($at{2005}), 5,  'and a later one');
		is(resume($at{2000}, restored()), 10, 'in a restored copy too');
		is(resume(bookmark_at(2002)), 8, 'a new consumer starts with what is left');

		$db->run('TRUNCATE rowlog');
		insert(3);
		refused(resume($at{2005}), 'TRUNCATE', 'TRUNCATE took what was owed');
		is(resume($at{2010}), 3, 'but nothing from a consumer that had all');

		my $bookmark = bookmark_at(2013);
		$db->run('TRUNCATE rowlog RESTART IDENTITY');
		like(resume($bookmark), qr/^55000 .*sequence is behind/s, 'a restarted sequence is refused');
		insert(3000);
		refused(resume($bookmark), 'ids were used again', 'also once it has caught up');
	};
}

subtest 'DELETE and partitions' => sub {
	new_log('partitioned', 1000, 499, 10, 10);
	my %at = map { $_ => bookmark_at($_) } 1000, 1499, 1509;
	$db->run('DROP TABLE rowlog_1');
	refused(resume($at{1000}), 'partition removed entries up to id 1499', 'a dropped partition had owed entries');
	is(resume($at{1499}), 20, 'or had none');
	$db->run('DELETE FROM rowlog WHERE id = 1505');
	refused(resume($at{1499}), 'DELETE.* up to id 1505', 'one owed entry is deleted');
	is(resume($at{1509}), 10, 'one that was given is deleted');
	is(resume(bookmark_at(1501)), 17, 'a consumer that started later is not refused');
};

subtest 'entries that are owed from before the bookmark' => sub {
	new_log('plain', 1);
	my $slow = session($node, db => $name);
	$db->run(q{BEGIN; INSERT INTO t DEFAULT VALUES});
	$slow->run('BEGIN; INSERT INTO t DEFAULT VALUES');
	$db->run(q{INSERT INTO t DEFAULT VALUES; COMMIT});
	my $time = $db->run('SELECT stamp FROM rowlog WHERE id = 2');
	$slow->run('INSERT INTO t DEFAULT VALUES; COMMIT');
	my $bookmark = bookmark_at(4);
	$db->run("SELECT rowlog.prune('rowlog', '$time')");
	is(resume($bookmark), 2, 'prune leaves them');
	$db->run('DELETE FROM rowlog WHERE id = 3');
	refused(resume($bookmark), 'up to id 3', 'DELETE takes one');
};

subtest 'another log' => sub {
	new_log('plain', 5, 5);
	my %at = map { $_ => bookmark_at($_) } 5, 10;
	new_log('plain', 5, 1);
	refused(resume($at{$_}), 'another log', "at $_") for 5, 10;
	prune_before(6);
	refused(resume($at{5}), 'another log', 'though it was pruned to the same id');
};

subtest 'a restore' => sub {
	new_log('plain', 5);
	my $slow = session($node, db => $name);
	$slow->run('BEGIN; INSERT INTO t DEFAULT VALUES');
	insert(4);
	my $copy = restored();
	$slow->run('COMMIT');
	insert(5);
	my %at = map { $_ => bookmark_at($_) } 3, 10, 15;

	is(resume($at{3}, restored()), 12, 'a whole copy goes on, from inside a transaction');
	is(resume($at{3}, $copy),      6,  'an older one, if it has all that was given');
	refused(resume($at{10}, $copy), 'had 10 entries, and now has 9', 'it lacks a late commit');
	refused(resume($at{15}, $copy), 'lacks its entry 15',            'it lacks the last entries');
	$copy->run('INSERT INTO t SELECT FROM generate_series(1, 20)');
	refused(resume($at{15}, $copy), 'ids were used again', 'it has others in their place');
};

subtest 'a failover' => sub {
	new_log('plain', 5, 5);
	my $standby = PostgreSQL::Test::Cluster->new('standby');
	$node->safe_psql('postgres', "DROP DATABASE db$_ (FORCE)") for 1 .. $databases - 1;
	$node->backup('copy');
	$standby->init_from_backup($node, 'copy', has_streaming => 1);
	$standby->start;
	$node->wait_for_catchup($standby);
	like(resume(bookmark_at(5), session($standby, db => $name)), qr/^55000 .*standby/s, 'a standby refuses');
	$standby->promote;
	insert(50);
	my $promoted = session($standby, db => $name);
	$promoted->run('INSERT INTO t SELECT FROM generate_series(1, 100)');
	is(resume(bookmark_at(5), $promoted), 105, 'what was lost had not been given');
	refused(resume(bookmark_at(60), $promoted), 'failover', 'what was lost had been given');
};

done_testing();
