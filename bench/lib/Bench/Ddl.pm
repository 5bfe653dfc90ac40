# What rowlog's event triggers add to DDL on a table that is not logged, and to dropping one that is.
package Bench::Ddl;
use v5.26;
use warnings;
use List::Util qw(min pairs);

use Bench::Options qw(scaled rounds chosen);
use Bench::Report qw(number fastest fastest_of ratio target table);
use Bench::Server qw(new_database);
use Bench::Session qw(expand sql_file);

my $REPEATS = 100;

# Each is a command and its undoing.
my @COMMANDS = (
	'create and drop a table'  => 'CREATE TABLE other (id int PRIMARY KEY, note text); DROP TABLE other',
	'add and drop a column'    => 'ALTER TABLE plain ADD extra int; ALTER TABLE plain DROP extra',
	'rename a column and back' => 'ALTER TABLE plain RENAME name TO title; ALTER TABLE plain RENAME title TO name',
	'rename a table and back'  => 'ALTER TABLE plain RENAME TO other; ALTER TABLE other RENAME TO plain',
	'retype a column and back' => 'ALTER TABLE plain ALTER n TYPE bigint; ALTER TABLE plain ALTER n TYPE int',
	'create and drop an index' => 'CREATE INDEX other ON plain (name); DROP INDEX other',
	'grant and revoke'         => 'GRANT SELECT ON plain TO PUBLIC; REVOKE SELECT ON plain FROM PUBLIC',
);

sub microseconds {
	my ($db, $commands) = @_;
	$db->query('CREATE TABLE plain (id int PRIMARY KEY, name text, n int)');
	my $seconds = $db->seconds("$commands;\n" x $REPEATS);
	$db->query('DROP TABLE plain');
	return $seconds * 1e6 / $REPEATS;
}

# Each round is rolled back, so that one filled log serves them all.
sub dropping {
	return unless chosen(workload => 'drop a logged table');
	my $count = scaled(1_000_000);
	my $db    = new_database('ddl_drop', 'rowlog');
	my %milliseconds;
	for my $table (qw(unchanged changed)) {
		$db->query("CREATE TABLE $table (id int PRIMARY KEY); SELECT rowlog.enable('$table')");
	}
	$db->query("INSERT INTO changed SELECT generate_series(1, $count)");
	$db->query(q{BEGIN; SELECT rowlog.skip('changed', 'benchmark'); TRUNCATE changed; COMMIT});
	$db->query('VACUUM ANALYZE');
	for (1 .. rounds(7)) {
		push @{ $milliseconds{$_} }, 1e3 * $db->seconds("BEGIN; DROP TABLE $_; ROLLBACK;\n" x $REPEATS) / $REPEATS
			for qw(unchanged changed);
	}
	my ($none, $many) = @milliseconds{qw(unchanged changed)};
	say "\n## DROP TABLE";
	table(
		'Milliseconds to drop a logged table that has no rows left',
		fastest_of(rounds(7)),
		['With no entries', 'With ' . number($count), qw(Ratio Target Verdict)],
		[fastest(@$none), fastest(@$many), target(ratio(min(@$many), min(@$none)), 'at most 1.1')]);
}

sub run {
	unlogged();
	dropping();
}

sub unlogged {
	my @commands = grep { chosen(workload => $_->key) } pairs @COMMANDS or return;
	my $count    = scaled(1000);
	my $without  = new_database('ddl_without');
	my $with     = new_database('ddl_with', 'rowlog');
	$_->query(expand(sql_file('many_tables'), count => $count)) for $without, $with;
	$with->query(q{SELECT rowlog.enable_schema('public')});

	my @rows;
	for my $command (@commands) {
		my (@without, @with);
		$_->query('VACUUM ANALYZE') for $without, $with;
		for (1 .. rounds(7)) {
			push @without, microseconds($without, $command->value);
			push @with,    microseconds($with,    $command->value);
		}
		push @rows,
			[$command->key, fastest(@without), fastest(@with), target(ratio(min(@with), min(@without)), 'at most 1.1')];
	}
	say "\n## DDL";
	table(
		'Microseconds for two commands on a table that is not logged',
		fastest_of(rounds(7)) . 'Both databases have ' . number($count) . ' other tables. In one, all are logged.',
		['Commands', 'Without rowlog', 'With rowlog', qw(Ratio Target Verdict)], @rows);
}

1;
