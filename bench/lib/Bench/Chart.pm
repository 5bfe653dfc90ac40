# An SVG bar chart: a grid of panels, each on its own linear scale from zero.
package Bench::Chart;
use v5.26;
use warnings;
use Exporter qw(import);
use List::Util qw(max);

use Bench::Report qw(number);

our @EXPORT_OK = qw(bar_chart);

use constant { COLUMNS => 2, MARGIN => 16, TOP => 44, LINE => 20 };
use constant { PANEL => 420, LABEL => 130, BAR => 220 };

sub text {
	my ($x, $y, $text, $style) = @_;
	$text =~ s/([<&])/sprintf '&#%d;', ord $1/ge;
	return qq{<text x="$x" y="$y" $style>$text</text>\n};
}

sub panel {
	my ($colours, $title, @bars) = @_;
	my $longest = max(1e-9, map { $_->[1] } @bars);
	my $svg     = text(0, 14, $title, 'font-weight="bold"');
	my $y       = 4;
	for (@bars) {
		my ($name, $value) = @$_;
		my $width = sprintf '%.1f', max(1, BAR * $value / $longest);
		my $fill  = $colours->{$name} // '#afb8c1';
		$y   += LINE;
		$svg .= text(LABEL - 8, $y + 12, $name, 'text-anchor="end"');
		$svg .= sprintf qq{<rect x="%d" y="$y" width="$width" height="15" fill="$fill"/>\n}, LABEL;
		$svg .= text(LABEL + $width + 6, $y + 12, number($value), 'fill="#57606a"');
	}
	return $svg;
}

# Each panel is [title, [name, value]...].  A bar whose name has no colour is grey.
sub bar_chart {
	my ($path, $title, $colours, @panels) = @_;
	die "nothing to draw: the chart needs a workload, a contender and \"no trigger\"\n"
		if !@panels || $panels[0]->@* < 2 || !defined $panels[0][1][1];
	my $row    = LINE * (1 + max(map { scalar @$_ } @panels));
	my $width  = MARGIN + PANEL * COLUMNS;
	my $height = TOP + $row * (1 + int($#panels / COLUMNS));

	my $svg = <<~"END" . text(MARGIN, 26, $title, 'font-size="16" font-weight="bold"');
		<svg xmlns="http://www.w3.org/2000/svg" width="$width" height="$height" viewBox="0 0 $width $height"
		     font-family="sans-serif" font-size="13" fill="#1f2328">
		<title>$title</title>
		<rect width="$width" height="$height" fill="#ffffff"/>
		END
	for my $i (0 .. $#panels) {
		$svg .= sprintf qq{<g transform="translate(%d %d)">\n%s</g>\n},
			MARGIN + PANEL * ($i % COLUMNS), TOP + $row * int($i / COLUMNS),
			panel($colours, $panels[$i]->@*);
	}
	open my $file, '>', $path or die "cannot write $path: $!\n";
	print {$file} "$svg</svg>\n";
	close $file or die "cannot write $path: $!\n";
}

1;
