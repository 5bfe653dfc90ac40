# A log that outgrows the buffers many times over, with random keys and the server's own checkpoints.
package Bench::Long;
use v5.26;
use warnings;
use List::Util qw(sum);

use Bench::Contenders qw(rowlogs);
use Bench::Options qw(scaled rounds);
use Bench::Race qw(race);
use Bench::Report qw(number table);
use Bench::Server qw(with_settings);
use Bench::Write qw(realistic_rows);

my %SETTINGS = (shared_buffers => '128MB', max_wal_size => '1GB', min_wal_size => '80MB', checkpoint_timeout => '1min');

# The mean of a figure over all steps, in the given rounds.
sub mean_of {
	my ($steps, $name, $figure, @rounds) = @_;
	my @values = map { $_->{result}{$name}{samples}{$figure}->@[@rounds] } @$steps;
	return sum(@values) / @values;
}

# One contender at a time, so that each has all the buffers.
sub measure {
	my ($name, $rounds) = @_;
	my %workload = realistic_rows('long', 'uuid', scaled(100_000));
	splice $workload{steps}->@*, 2, 0, { name => 'long, second update', operation => 'UPDATE',
		run => q{UPDATE t SET status = 'held', updated_at = updated_at + random() * interval '9 days'} };

	my @steps = race($rounds, %workload, contenders => [$name], nonstop => 1) or return;
	my @all   = 0 .. $rounds - 1;
	my @tenth = 0 .. ($rounds - 1) / 10;
	return [$name, map { number($_) } $rounds * sum(map { $_->{rows} } @steps),
		(map { mean_of(\@steps, $name, time => @$_) } \@all, \@tenth, [map { $rounds - 1 - $_ } @tenth]),
		(map { int mean_of(\@steps, $name, $_ => @all) } qw(wal bytes))];
}

sub run {
	my @rows = with_settings(\%SETTINGS, sub { map { measure($_, rounds(50)) } 'no trigger', rowlogs() });
	my $settings = join ', ', map { "`$_=$SETTINGS{$_}`" } sort keys %SETTINGS;
	say "\n## A long run";
	table('Per changed row', <<~"END",
		Realistic rows with uuid keys are inserted, updated twice and deleted, @{[ number(scaled(100_000)) ]} to a statement.
		Time and WAL are means, and include the write's own, which "no trigger" shows.
		Settings: $settings.
		END
		['Contender', 'Changes', 'Microseconds', 'First tenth', 'Last tenth', 'WAL bytes', 'Log bytes'], @rows);
}

1;
