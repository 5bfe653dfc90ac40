# One connection, held open through psql.
package Bench::Session;
use v5.26;
use warnings;
use Exporter qw(import);
use FindBin;
use IO::Select;
use IPC::Open2 qw(open2);
use Time::HiRes qw(clock_gettime CLOCK_MONOTONIC);

our @EXPORT_OK = qw(expand slurp sql_file);

my $END = '-- end of output --';

sub slurp {
	my ($path) = @_;
	open my $file, '<', $path or die "cannot read $path: $!\n";
	my $text = do { local $/ = undef; <$file> };
	close $file;
	return $text;
}

sub sql_file {
	my ($name) = @_;
	return slurp("$FindBin::RealBin/sql/$name.sql");
}

# Fills in each {{name}}. psql's own variables do not reach into function bodies.
sub expand {
	my ($sql, %value) = @_;
	return $sql =~ s/\{\{(\w+)\}\}/expand($value{$1} \/\/ die("no value for $1\n"), %value)/ger;
}

sub new {
	my ($class, $database) = @_;
	my $pid = open2(my $out, my $in, qw(psql -XAtq -v ON_ERROR_STOP=1), $database // ());
	my $self = bless { pid => $pid, in => $in, out => $out }, $class;
	$self->query('SET client_min_messages = warning');
	return $self;
}

# Returns the lines of output, or in scalar context the last one. $watch is called while waiting.
sub query {
	my ($self, $sql, $watch) = @_;
	$self->start($sql);
	return $self->finish($watch);
}

sub start {
	my ($self, $sql) = @_;
	$self->{sql} = $sql;
	print { $self->{in} } "$sql\n;\n\\echo '$END'\n";
}

sub finish {
	my ($self, $watch) = @_;
	my @lines;
	$watch->() while $watch && !IO::Select->new($self->{out})->can_read(0.002);
	while (my $line = readline $self->{out}) {
		chomp $line;
		return wantarray ? @lines : $lines[-1] if $line eq $END;
		push @lines, $line;
	}
	die "the benchmark stopped at:\n$self->{sql}\n";
}

# Wall-clock time, so that the commit counts.
sub seconds {
	my ($self, $sql) = @_;
	my $start = clock_gettime(CLOCK_MONOTONIC);
	$self->query($sql);
	return clock_gettime(CLOCK_MONOTONIC) - $start;
}

# Dies unless a query gives what it should.
sub expect {
	my ($self, $what, $sql, $expected) = @_;
	my $actual = $self->query($sql);
	die "$what: expected $expected, got $actual\n" if $actual ne $expected;
}

sub DESTROY {
	my ($self) = @_;
	local $? = 0;
	close $self->{in};
	waitpid $self->{pid}, 0;
}

1;
