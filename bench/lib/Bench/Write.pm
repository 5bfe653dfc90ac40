# What logging adds to a write, beside the alternatives.
package Bench::Write;
use v5.26;
use warnings;

use Bench::Chart qw(bar_chart);
use Bench::Grid qw(by_contender contenders_of time_cell bytes_cell);
use Bench::Options qw(option scaled rounds chosen);
use Bench::Report qw(fastest_of number ratio target table);
use Bench::Server qw(new_database);
use Bench::Trial qw(compare each_row $CHANGE);

my @EVERYONE = ('no trigger', qw(rowlog floor statement-level row-level table_log periods));

my %BULK_UPDATE = (operation => 'UPDATE', rows => 20_000, run => "UPDATE t $CHANGE");
my %ONE_ROW     = (
	operation => 'UPDATE',
	rows      => 5_000,
	run       => each_row("{{begin}} UPDATE t $CHANGE WHERE id = i; COMMIT;"));

my @WORKLOADS = (
	{ name => 'bulk insert', operation => 'INSERT', rows => 20_000, run => 'INSERT INTO t TABLE source' },
	{ name => 'bulk update', %BULK_UPDATE },
	{ name => 'one-row update', %ONE_ROW },
	{ name => 'bulk delete', operation => 'DELETE', rows => 20_000, run => 'DELETE FROM t' },
	{
		name      => 'one column of 100',
		operation => 'UPDATE',
		rows      => 3_000,
		columns   => join(', ', 'i::bigint AS id', map { $_ % 2 ? "i + $_ AS c$_" : "'text ' || i AS c$_" } 1 .. 99),
		run       => 'UPDATE t SET c51 = c51 + 1',
	},
	{
		# Hex digits do not compress, so the value is stored out of line at its full size.
		name      => 'counter beside 256 kB',
		operation => 'UPDATE',
		rows      => 100,
		columns   => q{i::bigint AS id, 0 AS counter,
			(SELECT string_agg(md5(n::text), '') FROM generate_series(1, 8192) n) AS body},
		run => 'UPDATE t SET counter = counter + 1',

		# With so few rows, what a trigger does on its first call would show.
		before => 'BEGIN; UPDATE t SET counter = 1 WHERE id <= 10; ROLLBACK',
	},
);

my @UNMONITORED = (
	{
		name       => 'unmonitored column',
		contenders => ['no trigger', 'rowlog', 'empty C trigger'],
		operation  => 'UPDATE',
		rows       => 200_000,
		arguments  => 'exclude=>quantity',
		run        => 'UPDATE t SET quantity = quantity + 1',
		unlogged   => 1,
	});

my @WITH_CONTEXT = ('no trigger', 'rowlog', 'rowlog, context set');
my @CONTEXT      = (
	{ name => 'context, bulk', %BULK_UPDATE, contenders => \@WITH_CONTEXT },
	{ name => 'context, one-row', %ONE_ROW, contenders => [@WITH_CONTEXT, 'rowlog, set_context()'] },
);

# Workloads, then the ratio of a figure between two contenders, and its goal.
my $FOUR    = qr/^(bulk|one-row)/;
my @TARGETS = (
	[$FOUR,            added => 'row-level',           'rowlog',          'at least 3'],
	[$FOUR,            added => 'row-level',           'rowlog',          'at least 4'],
	[qr/^bulk/,        added => 'statement-level',     'rowlog',          'at least 2'],
	[qr/^one-row/,     added => 'statement-level',     'rowlog',          'at least 4'],
	[qr/^bulk|of 100/, added => 'rowlog',              'floor',           'at most 1.2'],
	[qr/of 100/,       added => 'row-level',           'rowlog',          'at least 10'],
	[qr/256 kB/,       added => 'row-level',           'rowlog',          'at least 20'],
	[$FOUR,            bytes => 'rowlog',              'row-level',       'at most 1.15'],
	[qr/^unmonitored/, added => 'rowlog',              'empty C trigger', 'at most 1.5'],
	[qr/^context/,     total => 'rowlog, context set', 'rowlog',          'at most 1.1'],
);
my %FIGURES = (added => 'added time', total => 'total time', bytes => 'log bytes');

sub measure {
	my ($db, @workloads) = @_;
	my @measured = map { +{ contenders => \@EVERYONE, %$_, rows => scaled($_->{rows}) } }
		grep { chosen(workload => $_->{name}) } @workloads;
	$_->{result} = compare($db, rounds(5), earlier => 20_000, %$_) for @measured;
	return @measured;
}

sub target_rows {
	my ($workload) = @_;
	my @rows;
	for (grep { $workload->{name} =~ $_->[0] } @TARGETS) {
		my (undef, $figure, $above, $below, $goal) = @$_;
		my @values = grep { defined } map { $_ && $_->{$figure} } $workload->{result}->@{ $above, $below };
		next if @values < 2;
		push @rows, [$workload->{name}, "$FIGURES{$figure}: $above / $below", target(ratio(@values), $goal)];
	}
	return @rows;
}

sub report_set_context {
	my ($workload) = @_;
	my ($set, $called) = map { $workload->{result}{"rowlog, $_"} } 'context set', 'set_context()';
	return unless $set && $called;
	printf "\nOne call of `set_context()` with all six fields takes %s µs: the last column less the one before.\n",
		number($called->{total} - $set->{total});
}

sub draw {
	my ($file, @workloads) = @_;
	my @names = grep { $_ ne 'no trigger' } contenders_of(@workloads);
	my @panels;
	for my $workload (@workloads) {
		push @panels, [$workload->{name}, map { [$_, $workload->{result}{$_}{added}] } @names];
	}
	bar_chart($file, 'Microseconds added to each changed row (less is better; one scale per panel)', 'rowlog', @panels);
}

sub run {
	my $db = new_database('writes', 'rowlog');
	say "\n## Writes";

	my @main = measure($db, @WORKLOADS);
	by_contender('Added microseconds per row', fastest_of(rounds(5)) . <<~'END', \&time_cell, @main);
		"no trigger" is the write's own time, which is taken off the others. "floor" inserts rowlog's
		entries, ready-made, with one `INSERT ... SELECT`. Every entry count was checked.
		END
	by_contender('Log bytes / added WAL bytes per changed row', <<~'END', \&bytes_cell, @main);
		Log bytes are heap and indexes together. Each changed row has one entry, except that table_log
		writes two for an update, and periods none for an insert.
		END
	draw(option('svg'), @main) if option('svg');

	my @unmonitored = measure($db, @UNMONITORED);
	by_contender('An update that logs nothing, in added microseconds per row', '', \&time_cell, @unmonitored);

	my @context = measure($db, @CONTEXT);
	by_contender('An update with context, in added microseconds per row', '', \&time_cell, @context);
	report_set_context($_) for @context;

	table('Write targets', '', [qw(Workload Ratio Measured Target Verdict)],
		map { target_rows($_) } @main, @unmonitored, @context);
}

1;
