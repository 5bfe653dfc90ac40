# Random writes among swaps, drops, inheritance, replica mode and partial restores.  Against a copy that
# the test keeps, each answer is right or refused, and erase leaves no value of its row in the log.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Rowlog::Test;
use Test::More;

note 'seed ', seed();
my $node = start_server('main');
my $dump = PostgreSQL::Test::Utils::tempdir() . '/dump';
my ($database, $db) = ('postgres', session($node));

# Names change, so they are variables.  Keys from 100 up are the child's.
my ($table, $column, $has_child, $serial) = ('t', 'v', 0, 0);
my %rows;          # from key to value, as the table has them now
my %operations;    # from key to the operations that history should list
my @moments;       # [ time, rows, whether as_of has to answer ]
my $life = 0;      # counts the tables that were created afresh and not adopted
my (@wrong, %count);

sub definition { return "(id integer PRIMARY KEY, $column varchar(40), pin text DEFAULT 'secret')"; }
sub new_value  { my ($key) = @_; return "life${life}_row${key}_" . ++$serial; }
sub gap        { $_->[2] = 0 for @moments; return; }

sub forget_child
{
	delete @rows{ grep { $_ >= 100 } keys %rows };
	$has_child = 0;
	return gap();
}

# Inserts, updates or deletes one row.  "around" wraps the statement so that it leaves no entry.
sub write_row
{
	my ($around) = @_;
	my $key = 1 + int(rand 6) + ($has_child && !$around && rand 3 < 1 ? 100 : 0);
	my $value = new_value($key);
	my ($operation, $sql) =
	    !exists $rows{$key} ? ('INSERT', 'INSERT INTO ' . ($key < 100 ? $table : 'child') . " (id, $column) VALUES ($key, '$value')")
	  : rand 4 < 3          ? ('UPDATE', "UPDATE $table SET $column = '$value' WHERE id = $key")
	  :                       ('DELETE', "DELETE FROM $table WHERE id = $key");

	$db->run($around ? sprintf($around, $sql) : $sql);
	$rows{$key} = $value;
	delete $rows{$key} if $operation eq 'DELETE';
	return gap() if $around;
	push @{ $operations{$key} }, $operation;
	return;
}

sub drop_child
{
	$db->run(pick('', "ALTER TABLE child NO INHERIT $table;") . 'DROP TABLE child');
	return forget_child();
}

my %steps = (
	rename_column => sub { $db->run("ALTER TABLE $table RENAME $column TO c" . ++$serial); $column = "c$serial"; },
	rename_table  => sub { $db->run("ALTER TABLE $table RENAME TO t" . ++$serial); $table = "t$serial"; },
	widen   => sub { $db->run("ALTER TABLE $table ALTER id TYPE bigint USING id::bigint, ALTER $column TYPE text USING ${column}::text"); },
	replica => sub { write_row('SET LOCAL session_replication_role = replica; %s'); },
	dump_settings => sub {
		write_row("SET LOCAL check_function_bodies = off; SET LOCAL row_security = off;
		           ALTER TABLE $table DISABLE TRIGGER ALL; %s; ALTER TABLE $table ENABLE TRIGGER ALL");
	},
	truncate => sub {
		$db->run("TRUNCATE $table");
		push @{ $operations{$_} }, 'TRUNCATE' for keys %rows;
		%rows = ();
	},
	child => sub {
		return drop_child() if $has_child;
		$db->run("CREATE TABLE child (PRIMARY KEY (id)) INHERITS ($table)");
		delete @operations{ grep { $_ >= 100 } keys %operations };
		$has_child = 1;
	},
	swap => sub {
		drop_child() if $has_child;
		$db->run('CREATE TABLE copy ' . definition() . "; INSERT INTO copy TABLE $table");
		$db->run(pick("DROP TABLE $table", "ALTER TABLE $table RENAME TO old") . "; ALTER TABLE copy RENAME TO $table");
		$db->run("SELECT rowlog.enable('$table'); DROP TABLE IF EXISTS old");
		gap();
	},
	create_again => sub {
		drop_child() if $has_child;
		$db->run("DROP TABLE $table");
		$db->run("CREATE TABLE $table " . definition() . "; SELECT rowlog.enable('$table', 'mask=>pin')");
		(%rows, %operations) = ();
		$life++;
		gap();
	},
	restore => sub {
		my @left_out = ('bystander', $has_child && rand 2 < 1 ? 'child' : ());
		my $next = 'db' . ++$serial;

		system_or_bail('pg_dump', '-f', $dump, (map { ('-T', $_) } @left_out), $node->connstr($database));
		$db->run("CREATE DATABASE $next");
		$node->safe_psql($database = $next, slurp_file($dump));
		$db = session($node, db => $database);
		$db->run(q{CREATE TABLE bystander (id integer PRIMARY KEY); SELECT rowlog.enable('bystander'); INSERT INTO bystander VALUES (1)});
		return if @left_out == 1;
		forget_child();
		check_as_of($_) for @moments[ -1, 0 ];
		$db->run("SELECT rowlog.enable('$table')");
	},
	erase => sub {
		my $key = 1 + int rand 6;

		$db->run("SELECT rowlog.erase('$table', $key)");
		my $found = $db->run("SELECT count(*) FROM rowlog e WHERE e::text ~ 'life${life}_row${key}_'");
		push @wrong, "erase of row $key left $found entries" if $found;
		gap();
	},);

sub check_as_of
{
	my ($moment) = @_;
	my ($time, $expected, $must_answer) = @$moment;
	my ($answer, $error) = $db->attempt("SELECT id, $column FROM rowlog.as_of(NULL::$table, '$time', partial => true) ORDER BY id");

	# With partial, an erased value is NULL.
	my $pattern = join "\n", map { "$_\\|" . ($must_answer ? $expected->{$_} : "(?:$expected->{$_})?") } sort { $a <=> $b } keys %$expected;

	$count{ $error ? 'refused' : 'answered' }++;
	push @wrong, "as_of $time: $error" if $error && ($must_answer && !$has_child || $error !~ /^(55000|0A000) /);
	push @wrong, "as_of $time: $answer, not $pattern" if !$error && $answer !~ /\A$pattern\z/;
	return;
}

sub check_history
{
	my $key = 1 + int(rand 6) + ($has_child && rand 2 < 1 ? 100 : 0);
	my $of = $key < 100 ? $table : 'child';
	my $expected = join ' ', @{ $operations{$key} // [] };
	my $answer = $db->run("SELECT string_agg(operation, ' ') FROM rowlog.history('$of', $key)");

	push @wrong, "history of row $key: $answer, not $expected" if $answer ne $expected;
	return;
}

$db->run("CREATE TABLE t " . definition() . q{; CREATE TABLE bystander (id integer PRIMARY KEY);
	      SELECT rowlog.enable('t', 'mask=>pin'), rowlog.enable('bystander'); INSERT INTO bystander VALUES (1)});
for my $round (1 .. 150)
{
	for (0 .. rand 4)
	{
		write_row();
		push @moments, [ $db->run('SELECT clock_timestamp()'), {%rows}, 1 ];
	}
	my $step = pick(grep { $_ ne 'restore' || rand 2 < 1 } sort keys %steps);
	note "round $round: $step";
	$steps{$step}->();
	$count{$step}++;
	check_as_of($_) for $moments[-1], pick(@moments), pick(@moments[ -(@moments < 9 ? @moments : 9) .. -1 ]);
	check_history() for 1, 2;
	last if @wrong;
}

is_deeply(\@wrong, [], 'each answer is right or refused, and erase is whole') or diag join "\n", @wrong;
is($db->run(q{SELECT count(*) FROM rowlog e WHERE e::text ~ 'secret'}), 0, 'the mask held throughout');
cmp_ok($count{$_}, '>', 0, "some $_") for qw(answered refused), sort keys %steps;

done_testing();
