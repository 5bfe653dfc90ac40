# Prints the results of Bench::Trial.
package Bench::Grid;
use v5.26;
use warnings;
use Exporter qw(import);
use List::Util qw(uniq);

use Bench::Report qw(number with_spread table);

our @EXPORT_OK = qw(by_contender contenders_of time_cell bytes_cell);

sub contenders_of {
	my (@workloads) = @_;
	return uniq map {
		my $result = $_->{result};
		grep { $result->{$_} } $_->{contenders}->@*
	} @workloads;
}

# A row for each workload and a column for each contender.
sub by_contender {
	my ($title, $note, $cell, @workloads) = @_;
	my @names = contenders_of(@workloads) or return;
	my @rows;
	for my $workload (@workloads) {
		my $result = $workload->{result};
		push @rows, [$workload->{name}, number($workload->{rows}),
			map { $result->{$_} && $cell->($result->{$_}, $_) } @names];
	}
	table($title, $note, ['Workload', 'Rows', @names], @rows);
}

# Without the "no trigger" contender there is nothing to subtract.
sub time_cell {
	my ($figures, $name) = @_;
	return with_spread($figures->{total}, $figures->{spread}) if $name eq 'no trigger';
	return with_spread($figures->{added}, $figures->{spread}) if defined $figures->{added};
	return with_spread($figures->{total}, $figures->{spread}) . ' in all';
}

sub bytes_cell {
	my ($figures) = @_;
	return join ' / ', map { number(int $_) } grep { defined } $figures->@{qw(bytes wal)};
}

1;
