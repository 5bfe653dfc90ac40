# history_tree and blame on logs of two sizes, and changes beside a scan of the same entries.
package Bench::Answers;
use v5.26;
use warnings;
use List::Util qw(min);

use Bench::Memory qw(peak_megabytes);
use Bench::Options qw(scaled rounds chosen);
use Bench::Query qw(in_schema two_sizes explain growth mark picked);
use Bench::Report qw(number fastest fastest_of ratio target table);
use Bench::Server qw(new_database);
use Bench::Session qw(expand sql_file);

my $FLAT  = 'at most 1.5';
my $TREE  = q{SELECT * FROM rowlog.history_tree('orders', 77)};
my $BLAME = q{SELECT * FROM rowlog.blame('lines', 310)};
my $INDEX = q{CREATE INDEX by_order ON rowlog ((data_old -> 'order_id')) WHERE data_old -> 'order_id' IS NOT NULL};
my $PACK  = 'SELECT rowlog.create_log(packed => true); SELECT rowlog.pack(); VACUUM ANALYZE';

# Each stage changes both logs, and then runs its queries. Without the index history_tree scans.
my @STAGES = (
	[ 'a plain log', 'SELECT', [ blame => $BLAME, $FLAT ], [ history_tree => $TREE, 'at most 15' ] ],
	[ 'the index on order_id', "$INDEX; ANALYZE rowlog", [ history_tree => $TREE, $FLAT ] ],
	[ 'a packed log', "DROP INDEX by_order; $PACK", [ blame => $BLAME, $FLAT ], [ history_tree => $TREE, $FLAT ] ]);

# The steps of filled_log.sql between which changes looks.
my %SPAN = (
	'inserts'             => [qw(quiet inserted)],
	'one update a row'    => [qw(inserted scalars)],
	'three updates a row' => [qw(inserted array)]);

sub look_ups {
	my ($db) = @_;
	two_sizes($db, 'orders_and_lines', orders => 100 + scaled(1_900));
	my $sizes = join ' and ', map { number($db->query("SELECT count(*) FROM $_.rowlog")) } qw(small large);
	for my $stage (@STAGES) {
		my ($name, $change, @queries) = @$stage;
		for my $size (qw(small large)) {
			in_schema($db, $size);
			$db->query($change);
		}
		@queries = picked(map { +{ name => $_->[0], sql => $_->[1], goal => $_->[2] } } @queries);
		growth($db, "Look-ups in $sizes entries, with $name", rounds(5), 'pages', @queries) if @queries;
	}
}

sub fill_log {
	my ($db, $rows) = @_;
	$db->query('DROP SCHEMA IF EXISTS trial CASCADE; CREATE SCHEMA trial');
	in_schema($db, 'trial');
	$db->query(expand(sql_file('filled_log'), rows => 100 + $rows, columns => sql_file('mixed_columns')));
}

sub changes_between {
	my ($since, $until) = @_;
	return q{rowlog.changes('t', } . mark($since) . ', ' . mark($until) . ')';
}

sub speed_row {
	my ($db, $log, $span) = @_;
	my ($after, $through) = map { scalar $db->query('SELECT ' . mark($_, 'last_id')) } $SPAN{$span}->@*;
	my (@changes, @scan);
	for (1 .. rounds(5)) {
		push @changes, explain($db, 'SELECT * FROM ' . changes_between($SPAN{$span}->@*))->{time};
		push @scan,    explain($db, "SELECT * FROM data_op_log WHERE id > $after AND id <= $through")->{time};
	}
	return [
		"$log, $span", number($through - $after),
		fastest(@changes), fastest(@scan),
		target(ratio(min(@changes), min(@scan)), 'at most 2')
	];
}

sub memory_row {
	my ($db) = @_;
	my $work_mem = $db->query(q{SELECT pg_size_bytes(current_setting('work_mem')) / 2.0 ^ 20});
	my $rows     = $db->query('SELECT count(*) FROM t');
	my $peak     = peak_megabytes('SELECT count(*) FROM ' . changes_between(qw(inserted array)), $rows, 'answers');
	return [ number(3 * $rows), number($peak), target($peak / $work_mem, 'at most 10') ];
}

sub net_changes {
	my ($db) = @_;
	my (@memory, @speed);
	for my $rows (map { scaled($_) } 1e4, 1e5) {
		fill_log($db, $rows);
		push @memory, memory_row($db);
	}
	for my $log (qw(plain packed)) {
		$db->query($PACK) if $log eq 'packed';
		push @speed, map { speed_row($db, $log, $_) } sort keys %SPAN;
	}
	table('changes, beside a scan of data_op_log', fastest_of(rounds(5)),
		[ 'Log and span', 'Entries', 'changes, ms', 'data_op_log, ms', qw(Ratio Target Verdict) ], @speed);
	table('changes, in MB', "The growth of a new backend's private memory.",
		[ 'Entries', 'Peak', 'Times work_mem', qw(Target Verdict) ], @memory);
}

sub run {
	my $db = new_database('answers', 'rowlog');
	say "\n## Everyday answers";
	look_ups($db)    if chosen(workload => 'blame') || chosen(workload => 'history_tree');
	net_changes($db) if chosen(workload => 'changes');
}

1;
