# Each kind of dump and restore keeps every entry, view, option and answer.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Rowlog::Archive;
use Rowlog::Test;
use Test::More;

my $dir = PostgreSQL::Test::Utils::tempdir;
my ($source, $target) = (new_server('source'), new_server('target'));
$_->start for $source, $target;

sub use_transaction_ids_below
{
	my ($node, $id) = @_;
	$node->safe_psql('postgres', "DO 'BEGIN WHILE txid_current() < $id - 1 LOOP COMMIT; END LOOP; END'");
}

use_transaction_ids_below($source, 20000);
my $times = fill_archive($source);
my $expected = answers($source, 'shop', $times);
my $all = join "\n", values %$expected;
like($all, $_, "the answers include $_")
  for qr/^1\|a2\|\|\{"n": 2\}\|$/m, qr/rowlog.skip: backfill/, qr/before logging began/, qr/\[erased\]/;
$target->safe_psql('postgres', 'CREATE ROLE app LOGIN');

sub dump_to
{
	my ($file, @options) = @_;
	$source->command_checks_all([ 'pg_dump', '-f', "$dir/$file", @options, 'shop' ], 0, [], [qr/\A\z/], "pg_dump @options");
	return "$dir/$file";
}

sub restore
{
	my ($db, @options) = @_;
	$target->command_checks_all([ 'pg_restore', '-d', $db, @options ], 0, [], [qr/\A\z/], 'pg_restore');
}

sub replay
{
	my ($db, $file) = @_;
	$target->safe_psql($db, slurp_file($file));
}

my $custom = dump_to('custom', '-Fc');

# pg_dump's own --clean stumbles over a partition's primary key.
sub occupy
{
	my ($db) = @_;
	restore($db, $custom);
	$target->safe_psql($db, 'DELETE FROM shop.people; ALTER TABLE shop.orders DROP CONSTRAINT orders_pkey');
}

# rowlog knows pg_restore by its name, which the test modules override.
delete $ENV{PGAPPNAME};

my @kinds = (
	plain    => sub { replay(@_, dump_to('plain')) },
	inserts  => sub { replay(@_, dump_to('inserts', '--column-inserts')) },
	custom   => sub { restore(@_, '--single-transaction', $custom) },
	parallel => sub { restore(@_, '-j8', dump_to('parallel', '-Fd', '-j4')) },
	clean    => sub { occupy(@_); restore(@_, '--clean', '--if-exists', $custom) },
	clean_plain => sub { occupy(@_); replay(@_, dump_to('clean', '--clean', '--if-exists')) },
	sections    => sub { restore(@_, '-j4', "--section=$_", $custom) for qw(pre-data data post-data) },
	schema_then_data => sub {
		restore(@_, '--schema-only', $custom);
		restore(@_, '--data-only', '--disable-triggers', $custom);
	},
	by_owner => sub { replay(@_, dump_to('by_owner', '-U', 'app')) },);
while (my ($db, $load) = splice @kinds, 0, 2)
{
	subtest $db => sub {
		$target->safe_psql('postgres', "CREATE DATABASE $db OWNER app");
		$load->($db);
		answers_ok($target, $db, $times, $expected);
		logging_goes_on_ok($target, $db);
	};
}

subtest 'restored by a role that may not write the journal' => sub {
	$target->safe_psql('postgres', 'CREATE DATABASE no_journal OWNER app');
	$target->safe_psql('no_journal', 'CREATE EXTENSION rowlog CASCADE');
	$target->command_checks_all([ qw(pg_restore -U app -d no_journal --no-comments), $custom ],
		1, [], [ qr/permission denied for table journal/, qr/schema "rowlog" already exists/, qr/errors ignored on restore: 2$/ ], 'that and the schema alone fail');

	my $answers = answers($target, 'no_journal', $times);
	is($answers->{$_}, $expected->{$_}, $_) for sort grep { !/journal|history|as_of/ } keys %$answers;
	is(scalar(grep { /as_of/ && $answers->{$_} !~ /^55000 / } keys %$answers), 0, 'as_of refuses');
	restore('no_journal', qw(--data-only -n rowlog), $custom);
	answers_ok($target, 'no_journal', $times, $expected);
};

subtest 'rows that look like a restore' => sub {
	my $db = session($target, db => 'plain');
	my $load = q{SET LOCAL check_function_bodies = off; SET LOCAL row_security = off; LOCK shop.orders_2;
	             INSERT INTO shop.orders_2 VALUES (2, 99); SELECT count(*) FROM public.rowlog WHERE pk = '2∆99'};

	$db->run('CREATE ROLE writer; GRANT USAGE ON SCHEMA shop TO writer; GRANT ALL ON shop.orders_2, rowlog TO writer');
	$db->run('INSERT INTO shop.orders_2 VALUES (2, 98)');
	for ([ 'app', 'pg_restore', 0 ], [ 'app', 'psql', 1 ], [ 'writer', 'pg_restore', 1 ])
	{
		my ($role, $program, $entries) = @$_;
		is($db->run("BEGIN; SET LOCAL ROLE $role; SET LOCAL application_name = $program; $load"), $entries, "$role in $program");
		like($db->error('RESET row_security; SELECT rowlog.as_of(NULL::shop.orders, now())'), qr/pg_restore loaded rows/, '... leaves a gap') if !$entries;
		$db->run('ROLLBACK');
	}
};

subtest 'a schema without its data' => sub {
	$target->safe_psql('postgres', 'CREATE DATABASE bare OWNER app');
	restore('bare', '--schema-only', $custom);

	my $app = session($target, db => 'bare', user => 'app');
	$app->run(q{INSERT INTO shop.people VALUES (1, 'private'); INSERT INTO plain VALUES (1); INSERT INTO shop.orders VALUES (1, 1)});
	like($app->error('DROP TABLE rowlog CASCADE'), qr/cannot drop log/, 'the log is protected');
	$app->run('ALTER TABLE shop.people RENAME nick TO name');
	$app->run(q{SELECT rowlog.erase('shop.people', 1, '{name}')});
	unlike($app->run('TABLE rowlog'), qr/private/, 'erase knows a former name');
	$app->run('ALTER TABLE plain RENAME TO simple; DROP TABLE simple; DROP TABLE shop.orders');
	is($app->run('SELECT rel FROM rowlog ORDER BY id'), "shop.people\n-\n-", 'dropped tables have no name in rel');
};

subtest 'transaction ids and OIDs that come again' => sub {
	my ($id) = $source->safe_psql('shop', q{SELECT transaction_id FROM rowlog WHERE op_note = 'why'});
	my $oid = $source->safe_psql('shop', q{SELECT rel::oid FROM rowlog WHERE table_name = 'gone'});
	cmp_ok($target->safe_psql('postgres', 'SELECT txid_current()'), '<', $id, 'the ids start lower');

	$target->safe_psql('postgres', 'CREATE DATABASE again OWNER app');
	$target->stop;
	system_or_bail('pg_resetwal', '-o', $oid, $target->data_dir);
	$target->start;
	$target->safe_psql('again', 'SET ROLE app; CREATE TABLE newcomer (id integer PRIMARY KEY, v text)');
	is($target->safe_psql('again', q{SELECT 'newcomer'::regclass::oid}), $oid, "a table has the dropped table's OID");
	restore('again', $custom);

	my $db = session($target, db => 'again');
	$db->run(q{SELECT rowlog.enable('newcomer'); INSERT INTO newcomer VALUES (1, 'new')});
	is($db->run(q{SELECT new_values ->> 'v' FROM rowlog.history('newcomer', 1)}), 'new', 'it does not get its entries');
	is($db->run(q{SELECT count(*), count(relid) FROM data_op_log WHERE table_name = 'gone'}), '1|0', 'nor does the view say so');

	my $time = $db->run('SELECT now()');
	$db->run(q{UPDATE shop.people SET nick = 'a4' WHERE id = 1});
	use_transaction_ids_below($target, $id);
	$db->run(q{UPDATE shop.people SET nick = 'a5' WHERE id = 1});
	is( $db->run("SELECT old_value, new_value FROM transaction_details
		          WHERE transaction_id = $id AND property_name IN ('name', 'nick') ORDER BY id"),
		qq{"a"|"a2"\n"a4"|"a5"}, 'two transactions with one id stay apart');
	is( $db->run(q{SELECT string_agg(coalesce(new_values ->> 'nick', new_values ->> 'name'), ' ')
		           FROM rowlog.history('shop.people', 1)}),
		'a a2 a3 a4 a5', 'history keeps its order');
	is($db->run("SELECT nick FROM rowlog.as_of(NULL::shop.people, '$time', 1, true)"), 'a3', 'as_of undoes the new one alone');
	like($db->error("SELECT rowlog.revert(transaction_id => $id)"), qr/stamp/, 'revert asks which one is meant');
};

done_testing();
