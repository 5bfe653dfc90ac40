# What logging adds to a write, beside the alternatives.
package Bench::Write;
use v5.26;
use warnings;
use Exporter qw(import);

use Bench::Chart qw(bar_chart);
use Bench::Contenders qw(rowlogs peers release);
use Bench::Grid qw(by_contender contenders_of time_cell bytes_cell);
use Bench::Options qw(option scaled rounds);
use Bench::Race qw(race);
use Bench::Report qw(fastest_of number ratio target table);
use Bench::Session qw(sql_file);
use Bench::Trial qw(each_row $CHANGE);

our @EXPORT_OK = qw(realistic_rows report_release);

my $PACKED = 'rowlog, packed';

sub everyone { ['no trigger', rowlogs(), 'typed rows', qw(statement-level row-level), peers()] }

# Each round inserts new rows, makes the given updates, and deletes the rows.
sub life_cycle {
	my ($prefix, $rows, @updates) = @_;
	return (
		name      => "${prefix}inserts, updates and deletes",
		operation => 'INSERT',
		rows      => $rows,
		new_rows  => 1,
		again     => '',
		steps     => [
			{ name => "${prefix}bulk insert", run => 'INSERT INTO t TABLE source' },
			(map { +{ %$_, name => "$prefix$_->{name}", operation => 'UPDATE' } } @updates),
			{ name => "${prefix}bulk delete", operation => 'DELETE', run => 'DELETE FROM t' },
		]);
}

# The same for rows that compress no better than real ones, with a serial or a uuid key.
sub realistic_rows {
	my ($name, $key, $rows) = @_;
	my $update = 'UPDATE t SET total = total + 0.01 + exp(random() * 6)::numeric';
	return (
		life_cycle("$name, ", $rows, { name => 'bulk update', run => $update }),
		prepare => sql_file('realistic_functions'),
		columns => sql_file('realistic_columns'),
		id      => $key eq 'uuid' ? 'md5(i::text)::uuid' : 'i::bigint');
}

sub main_workloads {
	my $update = 'UPDATE t SET total = total + 1';
	return (
		{
			life_cycle(
				'', scaled(20_000),
				{ name => 'bulk update',    run => $update },
				{ name => 'one-row update', run => each_row("$update WHERE id = i; COMMIT;"), rows => scaled(5_000) })
		},
		{
			name      => 'one column of 100',
			operation => 'UPDATE',
			rows      => scaled(2_000),
			columns => join(', ', 'i::bigint AS id', map { $_ % 2 ? "i + $_ AS c$_" : "'text ' || i AS c$_" } 1 .. 99),
			run     => 'UPDATE t SET c51 = c51 + 1',
		},
		{
			# Hex digits do not compress, so the value is stored out of line at its full size.
			name      => 'counter beside 256 kB',
			operation => 'UPDATE',
			rows      => scaled(100),
			columns   => q{i::bigint AS id, 0 AS counter,
				(SELECT string_agg(md5(n::text), '') FROM generate_series(1, 8192) n) AS body},
			run => 'UPDATE t SET counter = counter + 1',
		});
}

# Each transaction has a context of its own, as each request to an application has.
sub one_row_with_context {
	my ($key) = @_;
	return (
		realistic_rows('', $key, scaled(10_000)),
		name       => "$key key, one-row with context, after pack",
		contenders => ['no trigger', rowlogs()],
		operation  => 'UPDATE',
		steps      => undef,
		new_rows   => 0,
		pack       => 1,
		run        => each_row(<<~'SQL'));
			PERFORM rowlog.set_context('user' || (random() ^ 2 * 500)::integer,
			    op_type => (ARRAY['REPRICE', 'REFUND', 'CORRECT'])[1 + floor(random() * 3)],
			    revision_id => md5('request ' || i || random())::uuid::text);
			UPDATE t SET total = total + 0.01 + exp(random() * 6)::numeric WHERE id = {{id}};
			COMMIT;
			SQL
}

my %UNMONITORED = (
	name      => 'unmonitored column',
	operation => 'UPDATE',
	arguments => 'exclude=>quantity',
	run       => 'UPDATE t SET quantity = quantity + 1',
	unlogged  => 1);

sub context_workloads {
	my @contenders = ('no trigger', 'rowlog', 'rowlog, context set');
	return (
		{ name => 'context, bulk', rows => scaled(20_000), run => "UPDATE t $CHANGE", contenders => \@contenders },
		{
			name       => 'context, one-row',
			rows       => scaled(5_000),
			run        => each_row("{{begin}} UPDATE t $CHANGE WHERE id = i; COMMIT;"),
			contenders => [@contenders, 'rowlog, set_context()'],
		});
}

# Workloads, then a figure of one contender, or its ratio to another's, and the goal.
# A row is shown only if its contenders ran, so those against a peer need a --peer of that name.
my $FOUR    = qr/^(bulk|one-row)/;
my @TARGETS = (
	[$FOUR,                 added => 'rowlog',              'postgresql-audit', 'at most 0.5'],
	[$FOUR,                 added => 'rowlog',              'audit-trigger',    'at most 0.5'],
	[qr/^one-row/,          added => 'rowlog',              'temporal_tables',  'at most 0.7'],
	[qr/^\S+ update/,       bytes => 'rowlog',              undef,              'at most 230'],
	[qr/^bulk/,             added => $PACKED,               'PGHist',           'at most 0.5'],
	[qr/of 100/,            added => $PACKED,               'row-level',        'at most 0.1'],
	[qr/(^|key, )bulk/,     bytes => $PACKED,               'rowlog',           'at most 0.1'],
	[qr/after pack/,        bytes => $PACKED,               'rowlog',           'at most 0.2'],
	[qr/^unmonitored/,      added => 'rowlog',              'empty C trigger',  'at most 1.5'],
	[qr/^context/,          total => 'rowlog, context set', 'rowlog',           'at most 1.1'],
);
my %FIGURES = (added => 'added time', total => 'total time', bytes => 'log bytes');

sub target_rows {
	my ($workload, @targets) = @_;
	my @rows;
	for (grep { $workload->{name} =~ $_->[0] } @targets) {
		my (undef, $figure, $above, $below, $goal) = @$_;
		my @names  = ($above, $below // ());
		my @values = grep { defined } map { $_ && $_->{$figure} } map { $workload->{result}{$_} } @names;
		next if @values < @names;
		push @rows,
			[$workload->{name}, number($workload->{rows}), "$FIGURES{$figure}: " . join(' / ', @names),
			target($below ? ratio(@values) : @values, $goal)];
	}
	return @rows;
}

sub report_targets {
	my ($title, $targets, @workloads) = @_;
	table($title, '', [qw(Workload Rows Figure Measured Target Verdict)], map { target_rows($_, @$targets) } @workloads);
}

# No write may be slower than in the earlier release.
sub report_release {
	my (@workloads) = @_;
	report_targets("Against $_", [[qr/./, added => 'rowlog', $_, 'at most 1']], @workloads) for release();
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
	bar_chart($file, 'Microseconds added to each changed row (less is better; one scale per panel)',
		{ rowlog => '#0969da', $PACKED => '#1a7f37' }, @panels);
}

sub run {
	say "\n## Writes";

	my @main = map { race(rounds(5), %$_, contenders => everyone()) } main_workloads();
	by_contender('Added microseconds per row', fastest_of(rounds(5)) . <<~'END', \&time_cell, @main);
		"no trigger" is the write's own time, which is taken off the others. An update changes one column.
		Each log keeps growing through the rounds, after one that warms up. Every entry count was checked.
		END
	draw(option('svg'), @main) if option('svg');

	# Bytes hardly vary, so one round will do.
	my @realistic = map {
		(   race(1, realistic_rows("$_ key", $_, scaled(10_000)), contenders => everyone()),
			race(1, one_row_with_context($_)))
	} qw(serial uuid);
	by_contender('Log bytes / added WAL bytes per changed row', <<~'END', \&bytes_cell, @main, @realistic);
		Log bytes are all the tables that a contender adds, with their indexes. The workloads that name a key
		have English text and random values; the others have regular ones, which flatter compression.
		END

	my @unmonitored = race(rounds(5), %UNMONITORED, rows => scaled(200_000),
		contenders => ['no trigger', 'rowlog', release(), 'empty C trigger']);
	by_contender('An update that logs nothing, in added microseconds per row', '', \&time_cell, @unmonitored);

	my @context = map { race(rounds(5), operation => 'UPDATE', %$_) } context_workloads();
	by_contender('An update with context, in added microseconds per row', '', \&time_cell, @context);
	report_set_context($_) for @context;

	report_targets('Write targets', \@TARGETS, @main, @realistic, @unmonitored, @context);
	report_release(@main, @unmonitored);
}

1;
