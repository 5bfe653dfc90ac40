# An application in a temporary folder, which a framework's guide is then applied to.
#
#   my $project = Rowlog::Project->new('docs/guides/django.md', 'shop');
#   $project->add_files($text);              # each file begins with a line "==> path"
#   $project->follow('Turn logging on');     # the guide's blocks under that heading
#   $project->sh('python3 manage.py check');
#   $project->all_followed_ok;
#
# A guide's sh block is run.  Any other is appended to the file that its first line names.
package Rowlog::Project;

use strict;
use warnings;

use Carp;
use File::Basename;
use File::Path 'make_path';
use IPC::Run;
use PostgreSQL::Test::Utils;
use Rowlog::Document;
use Rowlog::Test;
use Test::More;

# Starts a server without the extension, where the role "app" owns the database.
sub new
{
	my ($class, $guide, $database) = @_;
	my $node = new_server('main');

	$node->start;
	$node->safe_psql('postgres', "CREATE ROLE app LOGIN CREATEDB; CREATE DATABASE $database OWNER app");
	return bless {
		node => $node,
		database => $database,
		folder => PostgreSQL::Test::Utils::tempdir,
		guide => Rowlog::Document->new($guide),
		environment => { PGHOST => $node->host, PGPORT => $node->port, PGUSER => 'app', PGDATABASE => $database },
	}, $class;
}

sub guide { my ($self) = @_; return $self->{guide}; }
sub path { my ($self, $name) = @_; return "$self->{folder}/$name"; }

sub set_environment
{
	my ($self, %variables) = @_;
	@{ $self->{environment} }{ keys %variables } = values %variables;
	return;
}

sub add_files
{
	my ($self, $text) = @_;
	my (undef, %files) = split /^==> (\S+)\n/m, $text, -1;

	for my $name (keys %files)
	{
		make_path(dirname($self->path($name)));
		append_to_file($self->path($name), $files{$name});
	}
	return;
}

# Returns the output, and dies on a failure.  Debian's Python has the packages, whichever is first on PATH.
sub sh
{
	my ($self, $commands) = @_;
	local %ENV = (%ENV, %{ $self->{environment} }, PYTHONDONTWRITEBYTECODE => 1);
	my $output = '';

	IPC::Run::run([ 'sh', '-ec', qq{cd "\$1"; python3() { /usr/bin/python3 "\$@"; }\n$commands}, 'sh', $self->{folder} ],
		'<', \undef, '>&', \$output)
	  or croak "$commands\n$output";
	note $output;
	return $output;
}

# Runs SQL as the application's role.
sub sql
{
	my ($self, $sql, $database) = @_;
	return $self->{node}->safe_psql($database // $self->{database}, $sql, extra_params => [qw(-U app)]);
}

# Returns the output of the commands.
sub follow
{
	my ($self, @headings) = @_;
	my $output = '';

	for my $heading (@headings)
	{
		my @languages = $self->{guide}->languages_under($heading) or croak "no code under \"$heading\"";
		for my $language (@languages)
		{
			my $block = $self->{guide}->take($heading, $language);

			if ($language eq 'sh') { $output .= $self->sh($block); }
			else                   { $self->add_files($block =~ s{\A(?:#|//|--) (\S+)\n}{==> $1\n\n}r); }
		}
	}
	return $output;
}

sub all_followed_ok
{
	my ($self) = @_;
	is(join(', ', $self->{guide}->languages_under), '', 'every block of the guide was used');
	return is($self->sql(q{SELECT rel, warnings FROM rowlog.status WHERE warnings <> '{}'}), '', 'status has no warning');
}

1;
