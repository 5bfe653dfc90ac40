# An idle feed in two sizes of log, and draining a log beside a scan of data_op_log.
package Bench::Feed;
use v5.26;
use warnings;
use List::Util qw(min);

use Bench::Contenders qw(contenders);
use Bench::Memory qw(peak_megabytes);
use Bench::Options qw(scaled rounds chosen);
use Bench::Query qw(in_schema two_logs growth);
use Bench::Report qw(number fastest fastest_of ratio target table);
use Bench::Server qw(new_database);
use Bench::Session qw(expand sql_file);

my @LOGS = ('rowlog', 'rowlog, packed');

# Counting whole rows has the view compute every column, as the feed does.
my $SCAN = 'SELECT count(e) FROM data_op_log e';
my %FILL = (
	'100 rows a transaction' => sub { expand(sql_file('filled_log'), rows => at_least_100($_[0] / 4), columns => sql_file('mixed_columns')) },
	'one row a transaction'  => sub { expand(sql_file('feed_small_transactions'), rows => at_least_100($_[0] / 2), columns => sql_file('mixed_columns')) },
	'one transaction'        => sub {
		my $columns = sql_file('mixed_columns');
		return "CREATE TABLE t AS SELECT $columns FROM generate_series(1, 0) i; ALTER TABLE t ADD PRIMARY KEY (id);
		        SELECT rowlog.enable('t'); INSERT INTO t SELECT $columns FROM generate_series(1, $_[0]) i";
	});

sub at_least_100 {
	my ($rows) = @_;
	return $rows < 100 ? 100 : int $rows;
}

sub pack_log {
	my ($db) = @_;
	$db->query('SELECT rowlog.create_log(packed => true); SELECT rowlog.pack()');
	$db->query('VACUUM ANALYZE');
}

# Returns the number of entries.
sub fill_log {
	my ($db, $log, $fill) = @_;
	$db->query('DROP SCHEMA IF EXISTS trial CASCADE; CREATE SCHEMA trial');
	in_schema($db, 'trial');
	$db->query($fill);
	pack_log($db) if $log =~ /packed/;
	return scalar $db->query('SELECT count(*) FROM rowlog');
}

sub drain_row {
	my ($db, $log, $workload) = @_;
	my $entries = fill_log($db, $log, $FILL{$workload}->(scaled(200_000)));
	my (@scan, @feed);

	for (1 .. rounds(5)) {
		push @scan, $db->seconds($SCAN) * 1e6 / $entries;
		push @feed, $db->seconds('SELECT entries FROM drain()') * 1e6 / $entries;
	}
	$db->expect('rows of the feed', 'SELECT entries FROM drain()', $entries);
	return ["$log, $workload", number($entries), fastest(@scan), fastest(@feed), target(ratio(min(@feed), min(@scan)), 'at most 2')];
}

sub memory_row {
	my ($db, $log, $entries) = @_;
	fill_log($db, $log, $FILL{'one transaction'}->($entries));
	return [$log, map { number($_) } $entries, peak_megabytes('SELECT count(*) FROM rowlog.feed()', $entries, 'feed')];
}

sub idle {
	my ($db, $log) = @_;
	my $sizes = two_logs($db, scaled(40_000));

	for my $schema (qw(small large)) {
		in_schema($db, $schema);
		pack_log($db) if $log =~ /packed/;
		$db->query('CREATE TABLE consumer AS SELECT last_bookmark FROM drain()');
	}
	growth($db, "An idle feed: $log, $sizes entries", rounds(5), 'pages',
		{ name => 'idle feed', sql => 'SELECT count(*) FROM consumer, rowlog.feed(last_bookmark)', goal => 'at most 1.5' });
}

sub run {
	my $db   = new_database('feed', 'rowlog');
	my @logs = map { $_->{name} } contenders(@LOGS);
	my @rows;
	say "\n## The feed";

	$db->query('SET max_parallel_workers_per_gather = 0');
	$db->query(sql_file('feed_consumer'));
	idle($db, $_) for chosen(workload => 'idle feed') ? @logs : ();
	for my $log (@logs) {
		push @rows, map { drain_row($db, $log, $_) } grep { chosen(workload => "drain, $_") } sort keys %FILL;
	}
	table('Draining a log in calls of 1,000, in microseconds per entry', fastest_of(rounds(5)),
		[qw(Log Entries data_op_log feed), 'Times the view', qw(Target Verdict)], @rows);
	table('Peak private memory for one transaction, in MB', '', [qw(Log Entries feed)],
		map { (memory_row($db, $_, scaled(1e5)), memory_row($db, $_, scaled(1e6))) } @logs)
		if chosen(workload => 'memory');
}

1;
