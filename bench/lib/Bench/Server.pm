# Sets up the throw-away server, and says what it is.
package Bench::Server;
use v5.26;
use warnings;
use Exporter qw(import);
use FindBin;

use Bench::Options qw(option);
use Bench::Session qw(slurp);

our @EXPORT_OK = qw(prepare_server describe_server with_settings new_database drop_database);

# Nothing may wait for the disk, or start by itself during a measurement.
my %SETTINGS = (
	autovacuum                      => 'off',
	checkpoint_timeout              => '1d',
	max_locks_per_transaction       => 1024,
	max_parallel_workers_per_gather => 0,
	max_wal_size                    => '4GB',
	min_wal_size                    => '1GB',
	shared_buffers                  => '1GB',
);
my @ALSO_SHOWN = qw(fsync jit wal_level work_mem);

sub restart {
	my ($uid, $gid) = (stat $ENV{PGDATA})[4, 5];
	my @as_owner = $> == $uid ? () : ('setpriv', "--reuid=$uid", "--regid=$gid", '--clear-groups');
	system(qw(env -C /), @as_owner, qw(pg_ctl restart -s -l), "$ENV{ROWLOG_WORK}/server.log") == 0
		or die "the server did not restart\n";
}

# Its own compiler flags, since a server may record some that this compiler lacks.
sub build_empty_trigger {
	my $source = "$FindBin::RealBin/empty_trigger";
	system(
		qw(make -s -C), $ENV{ROWLOG_WORK}, '-f', "$source/Makefile", "VPATH=$source",
		qw(with_llvm=no CC=cc), "CFLAGS=-O2 -fPIC -idirafter $ENV{ROWLOG_WORK}/include"
	) == 0 or die "cannot build the empty trigger\n";
}

sub prepare_server {
	die "run this through `make bench`: it reconfigures the server\n" unless $ENV{ROWLOG_WORK};
	my $db = Bench::Session->new;

	# with-server puts the caller's settings after its own, and those are to stay.
	my %given = map { $_ => 1 } $db->query(<<~'SQL');
		SELECT name FROM pg_file_settings
		WHERE seqno > (SELECT min(seqno) FROM pg_file_settings WHERE name = 'listen_addresses')
		SQL
	$db->query("ALTER SYSTEM SET $_ = '$SETTINGS{$_}'") for grep { !$given{$_} } keys %SETTINGS;
	push @ALSO_SHOWN, keys %given;
	undef $db;
	restart();
	build_empty_trigger();
}

# Returns what a function does, on the server restarted with other settings.
sub with_settings {
	my ($settings, $function) = @_;
	my $apply = sub {
		my (%value) = @_;
		Bench::Session->new->query(join ';', map { "ALTER SYSTEM SET $_ = '$value{$_}'" } keys %value);
		restart();
	};
	my %before = map { $_ => scalar Bench::Session->new->query("SHOW $_") } keys %$settings;
	$apply->(%$settings);
	my @result = $function->();
	$apply->(%before);
	return @result;
}

sub hardware {
	return 'unknown hardware' unless -r '/proc/cpuinfo';
	my $cpus     = slurp('/proc/cpuinfo');
	my $count    = () = $cpus =~ /^processor/mg;
	my ($model)  = $cpus =~ /^model name\s*: (.*)/m;
	my ($memory) = slurp('/proc/meminfo') =~ /^MemTotal:\s*(\d+)/m;
	return sprintf '%s, %d cores, %.0f GB', $model // 'unknown processor', $count, $memory / 2**20;
}

sub describe_server {
	my $db       = Bench::Session->new;
	my $names    = join ',', keys %SETTINGS, @ALSO_SHOWN;
	my @settings = $db->query(<<~"SQL");
		SELECT format('`%s=%s`', name, current_setting(name)) FROM pg_settings
		WHERE name = ANY ('{$names}') AND name <> 'unix_socket_directories' ORDER BY name
		SQL
	say '- Hardware: ', hardware();
	say '- Server: PostgreSQL ', scalar $db->query('SHOW server_version');
	say '- Settings: ', join ', ', @settings;
	say '- Scale: ', option('scale');
}

sub drop_database {
	my ($name) = @_;
	Bench::Session->new->query("DROP DATABASE IF EXISTS $name");
}

# Returns a connection to an empty database with the given extensions.
sub new_database {
	my ($name, @extensions) = @_;
	drop_database($name);
	Bench::Session->new->query("CREATE DATABASE $name");
	my $db = Bench::Session->new($name);
	$db->query("CREATE EXTENSION $_ CASCADE") for @extensions;
	return $db;
}

1;
