# The README's SQL runs and prints what the README shows, and `make demo` is the same tour.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Rowlog::Test;
use Test::More;

my $END = '-- end of block --';
my $node = new_server('main');
$node->start;

sub trimmed { return shift =~ s/ +$//gmr =~ s/\A\n+|\n+\z//gr; }

# A text block straight after an SQL block is that block's output.
my $readme = slurp_file('README.md');
my @examples;
push @examples, [ $1, $2 ] while $readme =~ /^```sql\n((?:(?!```).*\n)*)```\n(?:\n```text\n((?:(?!```).*\n)*)```\n)?/gm;

my @outputs = split /^$END\n?/m,
  $node->safe_psql(
	'postgres',
	join('', map { "$_->[0]\\echo '$END'\n" } @examples),
	extra_params => [qw(-P format=aligned -P tuples_only=off -P footer=off)]);
my @shown = grep { defined $examples[$_][1] } 0 .. $#examples;
cmp_ok(scalar @shown, '>=', 4, 'each step of the tour shows its output');
is(trimmed($outputs[$_]), trimmed($examples[$_][1]), $examples[$_][0] =~ s/\n.*//sr) for @shown;

sub statements { return [ grep { /^[^\\-]/ } split /\n/, shift ]; }

my $demo = slurp_file('scripts/demo.sql');
is_deeply(statements($demo), statements(join '', map { $_->[0] } @examples), 'the demo has the same statements');
$node->safe_psql('postgres', 'CREATE DATABASE demo');
is(scalar $node->psql('demo', $demo, stdout => \my $printed, stderr => \my $notices), 0, 'and runs');

is( $node->safe_psql(
		'postgres', q{
		SELECT count(*) > 40, string_agg(pg_describe_object(classid, objid, 0), ', ')
		                      FILTER (WHERE obj_description(objid, classid::regclass::name) IS NULL)
		FROM pg_depend JOIN pg_extension e ON e.oid = refobjid
		WHERE extname = 'rowlog' AND deptype = 'e' AND classid <> 'pg_cast'::regclass AND NOT EXISTS (
			SELECT FROM pg_type WHERE oid = objid AND (typrelid <> 0 OR typelem <> 0))}),
	't|', 'every object has a comment');

done_testing();
