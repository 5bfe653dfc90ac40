# Times queries, and counts their pages, in two schemas of which one is ten times the size.
#
#   name, sql
#   first    SQL to run before it, in the same transaction
#   changes  the query writes, so it is rolled back and the dead rows are cleared
#   goal     for large over small
package Bench::Query;
use v5.26;
use warnings;
use Exporter qw(import);
use JSON::PP qw(decode_json);
use List::Util qw(max min);

use Bench::Options qw(chosen);
use Bench::Report qw(number fastest fastest_of ratio target table);
use Bench::Session qw(expand sql_file);

our @EXPORT_OK = qw(in_schema two_sizes two_logs explain growth mark picked);

my %FACTOR = (small => 1, large => 10);
my @SIZES  = qw(small large);

sub picked {
	my (@workloads) = @_;
	return grep { chosen(workload => $_->{name}) } @workloads;
}

sub in_schema {
	my ($db, $schema) = @_;
	$db->query("SET search_path = $schema, public");
}

# Runs a file in each schema, with one of its values multiplied.
sub two_sizes {
	my ($db, $file, $name, $small, %values) = @_;
	for my $size (@SIZES) {
		$db->query("DROP SCHEMA IF EXISTS $size CASCADE; CREATE SCHEMA $size");
		in_schema($db, $size);
		$db->query(expand(sql_file($file), %values, $name => $small * $FACTOR{$size}));
	}
	return join ' and ', map { number($small * $FACTOR{$_}) } @SIZES;
}

# Returns the sizes, for a heading.
sub two_logs {
	my ($db, $entries) = @_;
	two_sizes($db, 'filled_log', rows => max(100, int($entries / 4)), columns => sql_file('mixed_columns'));
	return join ' and ', map { number($db->query("SELECT count(*) FROM $_.rowlog")) } @SIZES;
}

# SQL for the time, or another column, at which a step of filled_log.sql ended.
sub mark {
	my ($step, $column) = @_;
	return sprintf q{(SELECT %s FROM marks WHERE name = '%s')}, $column // 'at', $step;
}

# Returns milliseconds, planning included, and the pages and rows of the execution.
sub explain {
	my ($db, $sql) = @_;
	my $output = decode_json(join '', $db->query("EXPLAIN (ANALYZE, BUFFERS, TIMING OFF, FORMAT JSON) $sql"))->[0];
	my $plan   = $output->{Plan};
	return {
		time  => $output->{'Planning Time'} + $output->{'Execution Time'},
		pages => $plan->{'Shared Hit Blocks'} + $plan->{'Shared Read Blocks'},
		rows  => $plan->{'Actual Rows'},
	};
}

sub sample {
	my ($db, $size, $query) = @_;
	in_schema($db, $size);
	$db->query('BEGIN; ' . ($query->{first} // ''));
	my $sample = explain($db, $query->{sql});
	$db->query($query->{changes} ? 'ROLLBACK; VACUUM' : 'COMMIT');
	die "$query->{name} gave no rows\n" if $sample->{rows} == 0;
	return $sample;
}

# Prints each query's time and pages at both sizes, and how much $figure (one of the two) grew.
sub growth {
	my ($db, $title, $rounds, $figure, @queries) = @_;
	my @rows;
	for my $query (@queries) {
		my %samples;
		for my $size ((@SIZES) x $rounds) {
			my $sample = sample($db, $size, $query);
			push $samples{$_}{$size}->@*, $sample->{$_} for qw(time pages);
		}
		push @rows,
			[
			$query->{name},
			(map { fastest(@$_) } $samples{time}->@{@SIZES}),
			(map { number(min(@$_)) } $samples{pages}->@{@SIZES}),
			target(ratio(map { min(@$_) } $samples{$figure}->@{ reverse @SIZES }), $query->{goal})
			];
	}
	my @head = ('Query', 'Small, ms', 'Large, ms', 'Small, pages', 'Large, pages', "Growth in $figure");
	table($title, fastest_of($rounds), [@head, 'Target', 'Verdict'], @rows);
}

1;
