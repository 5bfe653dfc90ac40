# What it costs to read a log, and to go back.
package Bench::Read;
use v5.26;
use warnings;
use Exporter qw(import);
use List::Util qw(min);

use Bench::Options qw(scaled rounds chosen);
use Bench::Query qw(in_schema two_sizes two_logs explain growth mark picked);
use Bench::Report qw(number fastest fastest_of ratio target table);
use Bench::Server qw(new_database);
use Bench::Session qw(sql_file);
use Bench::Trial qw(set_up $CHANGE);

our @EXPORT_OK = qw(lookups);

# Ten times the input should cost about ten times as much, or about the same: within a half.
my $LINEAR = 'at most 15';
my $FLAT   = 'at most 1.5';

my @ARRAYS = map {
	+{
		name => "json_diff, $_",
		sql  => qq{SELECT rowlog.json_diff(old, new, '{"type": "$_"}') FROM arrays WHERE type = '$_'},
		goal => $LINEAR,
	}
} qw(array objectArray);

sub view_lookups {
	my ($view, $key) = @_;
	my $latest = 'ORDER BY id DESC LIMIT 50';
	return (
		["$view, latest 50",             "SELECT * FROM $view $latest"],
		["$view, one table's latest 50", "SELECT * FROM $view WHERE table_name = 'quiet' $latest"],
		["$view, one row",               "SELECT * FROM $view WHERE table_name = 't' AND $key = '77'"]);
}

my @LOOKUPS = map { +{ name => $_->[0], sql => $_->[1], goal => $FLAT } } (
	view_lookups(data_op_log         => 'data_id'),
	view_lookups(transaction_details => 'thing_id'),
	['history',        q{SELECT * FROM rowlog.history('t', 77)}],
	['as_of, one row', 'SELECT * FROM rowlog.as_of(NULL::t, ' . mark('inserted') . ', 77)'],
);

sub lookups { return @LOOKUPS }

sub whole_table {
	my ($name, $step) = @_;
	return {
		name      => "as_of, whole table, $name",
		sql       => 'SELECT * FROM rowlog.as_of(NULL::t, ' . mark($step) . ')',
		reference => 'a scan of the table and the entries since',

		# In FROM, a function's rows are stored before they are read. MATERIALIZED does the same.
		against => 'WITH live AS MATERIALIZED (TABLE t) SELECT NULL FROM live UNION ALL '
			. 'SELECT hstore_to_array(data_old) FROM rowlog WHERE id > ' . mark($step, 'last_id'),
		goal => 'at most 3',
	};
}

# Queries on the large log, each against a plain one.
my @PAIRS = (
	{
		name      => 'data_op_log, every diff',
		sql       => q{SELECT id, diff, json_diff FROM data_op_log WHERE action = 'U'},
		reference => 'the same diffs in plain SQL',
		against   => sql_file('plain_diffs'),
		must_agree => 1,
		goal       => 'at most 0.2',
	},
	whole_table('100 entries back',   'array'),
	whole_table('three updates back', 'inserted'),
);

sub pair_row {
	my ($pair, $own, $other) = @_;
	return [
		$pair->{name}, fastest(@$own), $pair->{reference}, fastest(@$other),
		target(ratio(min(@$own), min(@$other)), $pair->{goal})
	];
}

sub expect_same {
	my ($db, $what, $one, $other) = @_;
	$db->expect("rows that differ in $what", <<~"SQL", 0);
		WITH one AS ($one), other AS ($other)
		SELECT count(*) FROM ((TABLE one EXCEPT ALL TABLE other) UNION ALL (TABLE other EXCEPT ALL TABLE one)) d
		SQL
}

sub measure_pair {
	my ($db, $pair) = @_;
	my (@own, @other);
	in_schema($db, 'large');
	expect_same($db, $pair->@{qw(name sql against)}) if $pair->{must_agree};
	for (1 .. rounds(3)) {
		push @own,   explain($db, $pair->{sql})->{time};
		push @other, explain($db, $pair->{against})->{time};
	}
	return pair_row($pair, \@own, \@other);
}

sub measure_revert {
	my ($db) = @_;
	my $rows = scaled(100_000);
	my (@revert, @update);
	for (1 .. rounds(3)) {
		set_up($db, 'rowlog', operation => 'UPDATE', rows => $rows);
		push @update, 1000 * $db->seconds("UPDATE t $CHANGE");
		my $transaction = $db->query('SELECT transaction_id FROM rowlog LIMIT 1');
		push @revert, 1000 * $db->seconds("SELECT count(*) FROM rowlog.revert(transaction_id => $transaction)");
		expect_same($db, 'the reverted table', 'TABLE t', 'TABLE source');
	}
	my $name = 'revert, an UPDATE of ' . number($rows) . ' rows';
	return pair_row({ name => $name, reference => 'that logged UPDATE', goal => 'at most 5' }, \@revert, \@update);
}

sub run {
	my $db = new_database('reads', 'rowlog');
	say "\n## Reads";

	if (my @arrays = picked(@ARRAYS)) {
		my $sizes = two_sizes($db, 'long_arrays', count => scaled(10_000));
		growth($db, "Arrays of $sizes items", rounds(7), 'time', @arrays);
	}

	my @lookups = picked(@LOOKUPS);
	my @pairs   = picked(@PAIRS);
	if (@lookups || @pairs) {
		my $sizes = two_logs($db, scaled(20_000));
		growth($db, "Look-ups in logs of $sizes entries", rounds(7), 'pages', @lookups);
	}

	my @rows = map { measure_pair($db, $_) } @pairs;
	push @rows, measure_revert($db) if chosen(workload => 'revert');
	table('Against plain SQL', fastest_of(rounds(3)) . 'The queries read the larger log.',
		[qw(Query ms Against ms Ratio Target Verdict)], @rows);
}

1;
