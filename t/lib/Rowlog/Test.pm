# Servers, connections and load for the TAP tests.
package Rowlog::Test;

use strict;
use warnings;

use Exporter 'import';
use IPC::Run;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Rowlog::Session;

our @EXPORT = qw(new_server start_server session seed pick start_pgbench);

# Options: conf, install_path, and those of Cluster's init.
sub new_server
{
	my ($name, %options) = @_;
	my ($conf, $path) = delete @options{qw(conf install_path)};
	my $node = PostgreSQL::Test::Cluster->new($name, $path ? (install_path => $path) : ());

	$ENV{PGUSER} = 'postgres';    ## no critic (RequireLocalizedPunctuationVars)
	$node->init(%options, extra => [ qw(-U postgres -E UTF8 --no-locale), @{ $options{extra} // [] } ]);
	$node->append_conf('postgresql.conf',
		join "\n", 'log_statement = none', 'timezone = UTC', 'max_connections = 40',
		'shared_buffers = 32MB', $conf // '');
	return $node;
}

# A running server with rowlog in its database postgres.
sub start_server
{
	my ($name, %options) = @_;
	my $node = new_server($name, %options);

	$node->start;
	$node->safe_psql('postgres', 'CREATE EXTENSION rowlog CASCADE');
	return $node;
}

sub session
{
	my ($node, %options) = @_;
	return Rowlog::Session->new($node, %options);
}

# Seeds rand(), from ROWLOG_SEED if that is set.
sub seed
{
	my $seed = $ENV{ROWLOG_SEED} // 1;
	srand $seed;
	return $seed;
}

sub pick
{
	my @choices = @_;
	return $choices[ rand @choices ];
}

# Runs a script in eight clients.  Returns a function that waits, and returns pgbench's output.
sub start_pgbench
{
	my ($node, $script, @options) = @_;
	my $file = PostgreSQL::Test::Utils::tempdir() . '/script.sql';
	my $output = '';

	append_to_file($file, $script);
	my $run = IPC::Run::start(
		[ qw(pgbench -n -c 8 -f), $file, '--random-seed=' . int rand 1e9, @options, $node->connstr('postgres') ],
		'<', \undef, '>&', \$output);
	return sub { $run->finish; return $output; };
}

1;
