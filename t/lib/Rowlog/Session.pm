# A connection that stays open between queries.
package Rowlog::Session;

use strict;
use warnings;

use Carp;
use DBI;
use DBD::Pg qw(:async);

# Options: user, db, and the port of a pooler in the node's socket folder.
sub new
{
	my ($class, $node, %options) = @_;
	my $source = sprintf 'dbi:Pg:host=%s;port=%d;dbname=%s', $node->host,
	  $options{port} // $node->port, $options{db} // 'postgres';
	my $dbh = DBI->connect($source, $options{user} // 'postgres',
		'', { PrintError => 0, PrintWarn => 0, pg_enable_utf8 => 0, pg_expand_array => 0, pg_bool_tf => 1 })
	  or croak DBI->errstr;
	return bless { dbh => $dbh, node => $node, pid => $dbh->{pg_pid} }, $class;
}

sub dbh { my ($self) = @_; return $self->{dbh}; }
sub pid { my ($self) = @_; return $self->{pid}; }

sub _error
{
	my ($self) = @_;
	return $self->{dbh}->state . ' ' . $self->{dbh}->errstr;
}

# Returns the last statement's rows as psql -At prints them, or "SQLSTATE message".
sub attempt
{
	my ($self, $sql) = @_;
	my $statement = $self->{dbh}->prepare($sql, { pg_direct => 1 });

	$statement->execute or return (undef, $self->_error);
	my $rows = $statement->{NUM_OF_FIELDS} ? $statement->fetchall_arrayref : [];
	return (join("\n", map { join '|', map { $_ // '' } @$_ } @$rows), '');
}

# Returns the rows; dies on an error.
sub run
{
	my ($self, $sql) = @_;
	my ($rows, $error) = $self->attempt($sql);
	croak "$error\nin: $sql" if $error;
	return $rows;
}

# Returns the error, or '' if there is none.
sub error
{
	my ($self, $sql) = @_;
	return ($self->attempt($sql))[1];
}

# Sends a statement, and returns once it waits for a lock.
sub block_on
{
	my ($self, $sql) = @_;
	$self->{dbh}->do($sql, { pg_direct => 1, pg_async => PG_ASYNC });
	$self->{node}->poll_query_until('postgres', "SELECT pg_blocking_pids($self->{pid}) <> '{}'")
	  or croak "did not wait: $sql";
}

# Returns the error of that statement, or ''.
sub finish
{
	my ($self) = @_;
	return defined $self->{dbh}->pg_result ? '' : $self->_error;
}

1;
