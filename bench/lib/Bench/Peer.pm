# Contenders from outside the checkout: a peer's SQL file, and an earlier release of rowlog.
package Bench::Peer;
use v5.26;
use warnings;
use Cwd qw(abs_path);
use Exporter qw(import);
use FindBin;

use Bench::Session qw(slurp);

our @EXPORT_OK = qw(read_peer install_release);

# Returns the contender that a file sets up.  docs/development.md has the contract.
sub read_peer {
	my ($path) = @_;
	my ($header) = slurp($path) =~ /\A((?:--.*\n)*)/;
	my %field    = $header      =~ /^--\s*([a-z ]+):[ \t]*(\S.*?)\s*$/mg;
	defined $field{$_} or die "$path: its first lines must include \"-- $_: ...\"\n" for qw(name version entries);

	my %entries = map { /^per (insert|update|delete)$/ ? (uc $1 => $field{$_}) : () } keys %field;
	/^\d+$/ or die "$path: entries per row must be a whole number, not \"$_\"\n" for values %entries;

	my $quoted = abs_path($path) =~ s/(['\\])/\\$1/gr;
	return {
		name    => $field{name},
		version => $field{version},
		log     => $field{entries},
		entries => \%entries,
		install => '',
		attach  => sub { "\\i '$quoted'" },
	};
}

sub output_of {
	my (@command) = @_;
	open my $pipe, '-|', @command or die "cannot run $command[0]: $!\n";
	my $output = join '', <$pipe>;
	close $pipe or die "failed: @command\n";
	return $output =~ s/\n\z//r;
}

sub version_in {
	my ($tree) = @_;
	return (slurp("$tree/rowlog.control") =~ /^default_version = '(.*)'/m)[0];
}

# Builds a git revision, and returns its version.  A secondary control file then makes
# CREATE EXTENSION ... VERSION load that build, so both race on one server, each in its own database.
sub install_release {
	my ($revision) = @_;
	my ($checkout, $tree) = ("$FindBin::RealBin/..", "$ENV{ROWLOG_WORK}/release");
	mkdir $tree or die "cannot make $tree: $!\n";
	output_of('git', '-C', $checkout, 'archive', '-o', "$tree.tar", $revision);
	output_of('tar', '-x', '-f', "$tree.tar", '-C', $tree);

	my $version = version_in($tree);
	die "--release needs an earlier version than this one, but $revision is $version too\n"
		if $version eq version_in($checkout);
	my $pg_config = output_of("$tree/scripts/stage", "$tree-build") . '/pg_config';
	my $library   = output_of($pg_config, '--pkglibdir') . '/rowlog';
	my ($from, $to) = map { output_of($_, '--sharedir') . "/extension/rowlog--$version" } $pg_config, 'pg_config';

	output_of('cp', '--remove-destination', "$from.sql", "$to.sql");
	open my $control, '>', "$to.control" or die "cannot write $to.control: $!\n";
	say {$control} "module_pathname = '$library'";
	close $control or die "cannot write $to.control: $!\n";
	return $version;
}

1;
