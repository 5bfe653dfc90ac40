# The code blocks of a Markdown file, so that tests run what readers copy.
#
#   my $doc = Rowlog::Document->new('README.md');
#   is($doc->run($node, 'Install'), '...');    # the next SQL block under that heading
#   $doc->take('Install', 'text');             # the text of its next block of that language
#   $doc->run($node, $_) for $doc->remaining;  # all other SQL blocks, in order
#   $doc->all_run_ok;
package Rowlog::Document;

use strict;
use warnings;

use Carp;
use PostgreSQL::Test::Utils;
use Test::More;

sub new
{
	my ($class, $path) = @_;
	my ($heading, $open, @blocks) = ('');

	for my $line (split /^/, slurp_file($path))
	{
		if ($line =~ /^\s*```(\w*)/)
		{
			$open = $open ? undef : { heading => $heading, language => lc $1, text => '' };
			push @blocks, $open if $open;
		}
		elsif ($open)                { $open->{text} .= $line; }
		elsif ($line =~ /^#+ +(.+)/) { $heading = $1; }
	}
	croak "$path has an unclosed code block" if $open;
	return bless { path => $path, blocks => \@blocks }, $class;
}

# Returns the first block under the heading that was not taken yet.
sub take
{
	my ($self, $heading, $language) = @_;
	$language //= 'sql';
	my ($block) =
	  grep { !$_->{taken} && $_->{heading} eq $heading && $_->{language} eq $language } @{ $self->{blocks} };

	croak "$self->{path} has no further $language block under \"$heading\"" unless $block;
	$block->{taken} = 1;
	return $block->{text};
}

# Runs that block in psql and returns its output.  Options: db, and those of safe_psql.
sub run
{
	my ($self, $node, $heading, %options) = @_;
	my $db = delete $options{db} // 'postgres';
	return $node->safe_psql($db, $self->take($heading), %options);
}

# The heading of each SQL block that was not taken yet.
sub remaining
{
	my ($self) = @_;
	return map { $_->{heading} } grep { !$_->{taken} && $_->{language} eq 'sql' } @{ $self->{blocks} };
}

# The language of each block that was not taken yet, under one heading or all.
sub languages_under
{
	my ($self, $heading) = @_;
	return map { $_->{language} } grep { !$_->{taken} && $_->{heading} eq ($heading // $_->{heading}) } @{ $self->{blocks} };
}

sub all_run_ok
{
	my ($self) = @_;
	return is(join(', ', $self->remaining), '', "every SQL block of $self->{path} was run");
}

1;
