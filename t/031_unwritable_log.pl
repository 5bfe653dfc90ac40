# When the log cannot take an entry, the change fails, and logging resumes once it can.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Rowlog::Test;
use Test::More;

my $node = start_server('main', extra => ['--wal-segsize=1'], conf => 'autovacuum = off');
my $db = session($node);
$db->run(q{CREATE TABLE t (id integer PRIMARY KEY, n integer); SELECT rowlog.enable('t')});
$db->run('INSERT INTO t SELECT generate_series(1, 1000), 0');

sub fails_cleanly
{
	my ($cause, $expected, $repair) = @_;
	my $state = 'SELECT sum(n), (SELECT count(*) - 1000 FROM rowlog) FROM t';
	my $error = '';

	for (1 .. 50)
	{
		last if $error = $db->error('UPDATE t SET n = n + 1');
	}
	like($error, $expected, "$cause: the change fails");
	$repair->();
	like($db->run($state), qr/^(\d+)\|\1$/, '... with its entries');
	$db->run('UPDATE t SET n = n + 1');
	like($db->run($state), qr/^(\d+)\|\1$/, '... and the connection goes on');
}

# A limit on the size of the backend's files stands in for a full disk.
SKIP:
{
	my @limit = ('prlimit', '--pid', $db->pid);
	skip 'needs prlimit', 3 unless run_log([ @limit, '--fsize=2097152:' ]);
	fails_cleanly('no space', qr/could not extend file/, sub { system_or_bail(@limit, '--fsize=unlimited:') });
}

my $file = $node->data_dir . '/' . $db->run(q{SELECT pg_relation_filepath('rowlog')});
$node->restart;
chmod 0400, $file or die "cannot chmod $file: $!";
$db = session($node);
fails_cleanly('a read-only file', qr/^42501 .*could not open file/, sub { chmod 0600, $file });

$db->run('ALTER SEQUENCE rowlog_id_seq MAXVALUE ' . $db->run(q{SELECT nextval('rowlog_id_seq') + 1500}));
fails_cleanly('no ids left', qr/^2200H .*maximum value/, sub { $db->run('ALTER SEQUENCE rowlog_id_seq NO MAXVALUE') });

my $holder = session($node);
$holder->run('BEGIN; LOCK rowlog IN EXCLUSIVE MODE');
$db->run(q{SET lock_timeout = '100ms'});
fails_cleanly('a locked log', qr/^55P03 /, sub { $holder->run('COMMIT') });

done_testing();
