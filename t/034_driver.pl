# Through DBD::Pg, with statements that the server prepared.
use strict;
use warnings;

use Rowlog::Test;
use Test::More;

my $node = start_server('main');
my $dbh = session($node)->dbh;
my @warnings;
local $SIG{__WARN__} = sub { push @warnings, @_ };
@$dbh{qw(RaiseError pg_prepare_now pg_switch_prepared)} = (1, 1, 1);

$dbh->do('CREATE TABLE users (id serial PRIMARY KEY, name text, password text)');
$dbh->do('SELECT rowlog.enable(?, ?)', undef, 'users', 'mask=>password');
$dbh->{PrintWarn} = 1;

my %prepared = (
	context => 'SELECT rowlog.set_context(author => ?, op_note => ?, is_bot => ?, meta => ?)',
	insert  => 'INSERT INTO users VALUES (DEFAULT, ?, ?)',
	lastval => 'SELECT lastval()',
	update  => 'UPDATE users SET name = ? WHERE id = ?',
	diff    => 'SELECT diff ->> ?, author, op_note FROM data_op_log WHERE data_id = ? ORDER BY id DESC LIMIT 1',
	history => 'SELECT count(*) FROM rowlog.history(?, ?)',
	as_of   => 'SELECT name FROM rowlog.as_of(NULL::users, ?, ?, partial => true)',
	revert  => 'SELECT outcome FROM rowlog.revert(revision_id => ?)',
	erase   => 'SELECT rowlog.erase(?, ?, ?)',);
$_ = $dbh->prepare($_) for values %prepared;

sub call
{
	my ($name, @values) = @_;
	my $statement = $prepared{$name};
	$statement->execute(@values);
	return $statement->{NUM_OF_FIELDS} ? join '|', map { @$_ } @{ $statement->fetchall_arrayref } : '';
}

# The server changes to generic plans after five runs, and replans after DDL.
for my $id (1 .. 8)
{
	$dbh->do('ALTER TABLE users RENAME password TO pw') if $id == 7;
	call(insert => 'old', 'secret');
	my @results = call('lastval');
	my $time = $dbh->selectrow_array('SELECT now()');

	$dbh->begin_work;
	my $revision = call(context => $id, "it's note $id", 'false', '{}');
	call(update => 'new', $id);
	$dbh->commit;

	push @results, call(diff => 'name', $id), call(as_of => $time, $id), call(revert => $revision),
	  call(history => 'users', $id), call(erase => 'users', $id, ['name']);
	is_deeply(\@results, [ $id, qq{"old" -> "new"|$id|it's note $id}, 'old', 'reverted', 3, 3 ], "round $id");
}
cmp_ok($dbh->selectrow_array('SELECT count(*) FROM pg_prepared_statements WHERE generic_plans > 0'),
	'>=', 4, 'the server kept the statements');
is($dbh->selectrow_array(q{SELECT count(*) FROM rowlog e WHERE e::text ~ 'secret'}), 0, 'the mask held');
is("@warnings", '', 'nothing warned');

call(context => 'nobody', undef, undef, undef);
like("@warnings", qr/no effect outside a transaction/, 'set_context warns in autocommit');

# DBD::Pg can crash at exit if a statement outlives its connection.
%prepared = ();

done_testing();
