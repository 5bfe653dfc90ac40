# Numbers and Markdown.
package Bench::Report;
use v5.26;
use warnings;
use Exporter qw(import);
use List::Util qw(max min);

our @EXPORT_OK = qw(median spread fastest_of number with_spread fastest ratio target table);

sub median {
	my (@values) = @_;
	@values = sort { $a <=> $b } @values;
	return ($values[$#values / 2] + $values[@values / 2]) / 2;
}

# Other load only ever adds time, so the fastest round counts. This says how typical it was.
sub spread {
	my (@values) = @_;
	return median(@values) - min(@values);
}

sub fastest_of {
	my ($rounds) = @_;
	return "The fastest of $rounds interleaved rounds; in brackets, how much slower the median round was.\n";
}

sub number {
	my ($value) = @_;
	return '' unless defined $value;
	my $decimals = abs $value >= 100 || $value == int $value ? 0 : abs $value >= 10 ? 1 : 2;
	return sprintf('%.*f', $decimals, $value) =~ s/\d\K(?=(?:\d{3})+$)/,/gr;
}

sub with_spread {
	my ($value, $spread) = @_;
	return defined $value ? sprintf('%s (+%s)', number($value), number($spread)) : '';
}

sub fastest {
	my (@samples) = @_;
	return with_spread(min(@samples), spread(@samples));
}

# A difference that noise pushed to zero or below gives no ratio.
sub ratio {
	my ($above, $below) = @_;
	return $above > 0 && $below > 0 ? $above / $below : undef;
}

# The cells for a measured value, a goal such as "at most 1.5", and the verdict.
sub target {
	my ($value, $goal) = @_;
	return (number($value), '', '') unless $goal;
	return ('', $goal, 'lost in noise') unless defined $value;
	my ($side, $limit) = $goal =~ /^at (least|most) ([\d.]+)/ or die "bad goal: $goal\n";
	my $met = $side eq 'least' ? $value >= $limit : $value <= $limit;
	return (number($value), $goal, $met ? 'met' : '**missed**');
}

# Leaves out empty columns, and prints nothing when a filter left no rows.
sub table {
	my ($title, $note, $head, @rows) = @_;
	return unless @rows;
	my (@shown, @formats, @rule);
	for my $i (0 .. $#$head) {
		next unless grep { length $_->[$i] } @rows;
		my $width   = max(3, map { length($_->[$i] // '') } $head, @rows);
		my $is_text = grep { ($_->[$i] // '') =~ /^[^-\d]|[a-z]{3}/ } @rows;
		push @shown, $i;
		push @formats, $is_text ? "%-${width}s" : "%${width}s";
		$rule[$i] = '-' x ($width - 1) . ($is_text ? '-' : ':');
	}
	chomp $note;
	print "\n### $title\n\n", $note ? "$note\n\n" : '';
	for my $row ($head, \@rule, @rows) {
		printf '| ' . join(' | ', @formats) . " |\n", map { $row->[$_] // '' } @shown;
	}
}

1;
