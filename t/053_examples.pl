# The examples of the reference and the guides run, and print what the page shows.
#
# Each page gets a new database with the extension, and its SQL blocks run in order in one
# connection.  A text block straight after an SQL block is that block's output.  A page that needs
# more than that names its own test in a comment: <!-- tested by t/... -->.
# ROWLOG_PAGES is a pattern that chooses pages.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Rowlog::Test;
use Test::More;

my $END = '-- end of block --';
my $node = start_server('main');

sub trimmed
{
	my ($text) = @_;
	return $text =~ s/^\(\d+ rows?\)$//gmr =~ s/ +$//gmr =~ s/\n{3,}/\n\n/gr =~ s/\A\n+|\n+\z//gr;
}

my $chosen = $ENV{ROWLOG_PAGES} // q{.};
for my $path (grep { m/$chosen/ } glob q{docs/reference/*.md docs/guides/*.md})
{
	my $page = slurp_file($path);
	if (my ($test) = $page =~ /<!-- tested by (\S+) -->/)
	{
		ok(-e $test, "$path has its own test");
		next;
	}

	my @examples;
	push @examples, [ $1, $2 ] while $page =~ /^```sql\n((?:(?!```).*\n)*)```\n(?:\n```text\n((?:(?!```).*\n)*)```\n)?/gm;
	$node->safe_psql('postgres', 'DROP DATABASE IF EXISTS page; CREATE DATABASE page');
	$node->safe_psql('page', 'CREATE EXTENSION rowlog CASCADE');
	my ($status, $output, $errors) = $node->psql(
		'page',
		join('', map { "$_->[0]\\echo '$END'\n" } @examples),
		extra_params => [qw(-P format=aligned -P tuples_only=off)]);
	is($status, 0, "$path runs") or diag $errors;

	my @outputs = split /^$END\n?/m, $output;
	for my $i (grep { defined $examples[$_][1] } 0 .. $#examples)
	{
		is(trimmed($outputs[$i] // ''), trimmed($examples[$i][1]), "$path: " . $examples[$i][0] =~ s/\n.*//sr);
	}
}

done_testing();
