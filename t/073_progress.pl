# seal, verify and pack report their progress after ten seconds.  A lock makes them take that long.
use strict;
use warnings;

use IPC::Run;
use Rowlog::Test;
use Test::More;

my $node = start_server('main');
my $db = session($node);

# Each call has a log of its own, since they would take turns.  It meets its lock once its clock runs.
my %jobs = (
	sealed   => { call => 'seal',   lock => 'LOCK sealed_seals' },
	verified => { call => 'verify', lock => 'LOCK verified_seals' },
	packed   => { call => 'pack',   lock => 'SELECT FROM ONLY packed FOR UPDATE' });

for my $log (sort keys %jobs)
{
	$db->run("SELECT rowlog.create_log('$log', packed => '$log' = 'packed')");
	$db->run("SELECT rowlog.seal('$log')");
	$db->run("CREATE TABLE t_$log (id integer PRIMARY KEY); SELECT rowlog.enable('t_$log', 'rowlog=>$log')");
	$db->run("INSERT INTO t_$log VALUES ($_)") for 1 .. 200;
}

$db->run(join ';', 'BEGIN', map { $_->{lock} } values %jobs);
while (my ($log, $job) = each %jobs)
{
	$job->{run} = IPC::Run::start([ 'psql', '-Xc', "SELECT rowlog.$job->{call}('$log')", $node->connstr('postgres') ],
		'<', \undef, '>', \my $rows, '2>', \$job->{notices});
}
$node->poll_query_until('postgres', q{SELECT count(*) = 3 FROM pg_locks WHERE NOT granted}) or die 'they do not wait';
$db->run('SELECT pg_sleep(10); COMMIT');

for my $log (sort keys %jobs)
{
	$jobs{$log}{run}->finish;
	like($jobs{$log}{notices}, qr/\ANOTICE:  $log \d+ entr(?:y|ies) so far\n\z/, "$jobs{$log}{call} reports once");
}

done_testing();
