# Logs of each kind, and what verify() and the independent checker say of them.
package Rowlog::Evidence;

use strict;
use warnings;

use Cwd;
use Exporter 'import';
use IPC::Run;
use PostgreSQL::Test::Utils;
use Rowlog::Test;
use Test::More;

our @EXPORT = qw(@LOG_KINDS database_with_log problems checker_problems whole_ok);
our @LOG_KINDS = qw(plain partitioned packed);

my $scripts = getcwd() . '/scripts';
my %create = (
	plain       => 'SELECT rowlog.create_log()',
	packed      => 'SELECT rowlog.create_log(packed => true)',
	partitioned => <<'SQL');
CREATE TABLE rowlog (id bigserial, stamp timestamptz NOT NULL, rel regclass NOT NULL, operation text NOT NULL,
                     pk text, author text, data_old hstore NOT NULL, data_new hstore NOT NULL) PARTITION BY RANGE (id);
CREATE TABLE rowlog_1 PARTITION OF rowlog FOR VALUES FROM (MINVALUE) TO (1500);
CREATE TABLE rowlog_2 PARTITION OF rowlog FOR VALUES FROM (1500) TO (MAXVALUE);
SELECT rowlog.create_log()
SQL

# Returns a connection to a new database, whose log is named rowlog.
sub database_with_log
{
	my ($node, $name, $kind, $options) = @_;
	$node->safe_psql('template1', "CREATE DATABASE $name " . ($options // ''));
	my $db = session($node, db => $name);
	$db->run("SET client_encoding = UTF8; CREATE EXTENSION rowlog CASCADE; $create{$kind}");
	return $db;
}

# Both give the findings that are not ok, each as "first_id|last_id|finding".
sub problems
{
	my ($db, $digest) = @_;
	return split /\n/, $db->run("SELECT first_id, last_id, finding FROM rowlog.verify(digest => '$digest') WHERE NOT ok");
}

sub checker_problems
{
	my ($node, $name, $digest) = @_;
	my $folder = PostgreSQL::Test::Utils::tempdir();
	my $output;

	IPC::Run::run([ 'psql', '-X', '-f', "$scripts/export-log.sql", $node->connstr($name) ], init => sub { chdir $folder })
	  or die 'cannot export the log';
	IPC::Run::run([ "$scripts/check-export", $folder, $digest ], '>&', \$output);
	my $status = $? >> 8;
	my @problems = map { s/^f\|//r } grep { !/^t\|/ } split /\n/, $output;
	die "the checker's status is $status after: $output" if $status != (@problems ? 1 : 0) || $output eq '';
	return @problems;
}

sub whole_ok
{
	my ($node, $name, $digest, $what) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	is(join("\n", problems(session($node, db => $name), $digest), map { "checker: $_" } checker_problems($node, $name, $digest)),
		'', $what);
}

1;
