# The command line.
package Bench::Options;
use v5.26;
use warnings;
use Exporter qw(import);
use Getopt::Long qw(GetOptions);
use List::Util qw(any max);

our @EXPORT_OK = qw(parse_options option scaled rounds chosen);

my %option = (scale => 1, workload => '.', contender => '.', peer => []);

# Returns the sections to run.
sub parse_options {
	my ($all, $default) = @_;
	my $usage = <<~"END";
		Usage: make bench ARGS="[OPTION]... [SECTION]..."

		Sections: @$all, or all. The default is: @$default.

		  --scale FACTOR     multiplies every size
		  --rounds N         how often each measurement is repeated
		  --workload REGEX   only the workloads whose name matches
		  --contender REGEX  only the contenders whose name matches
		  --peer FILE        also races the trigger that this SQL file sets up; may be repeated
		  --release REVISION also races an earlier version of rowlog, built from this git revision
		  --svg FILE         draws the write section as a bar chart
		END

	GetOptions(\%option, qw(scale=f rounds=i workload=s contender=s peer=s release=s svg=s help)) or die $usage;
	if ($option{help}) {
		print $usage;
		exit;
	}
	die "--scale and --rounds must be above zero\n" if $option{scale} <= 0 || rounds(1) <= 0;

	my @sections = map { $_ eq 'all' ? @$all : $_ } @ARGV ? @ARGV : @$default;
	for my $section (@sections) {
		die "unknown section $section\n\n$usage" unless any { $_ eq $section } @$all;
	}
	die "--svg needs the write section\n" if $option{svg} && !any { $_ eq 'write' } @sections;
	return @sections;
}

sub option { $option{ +shift } }
sub scaled { max(1, int($option{scale} * shift)) }
sub rounds { $option{rounds} // shift }

# chosen(workload => NAME) or chosen(contender => NAME)
sub chosen {
	my ($kind, $name) = @_;
	return scalar($name =~ /$option{$kind}/i);
}

1;
