# The manual is complete and hangs together: each public function and view has its entry in the
# reference, each page is in an index, and each link leads somewhere.
use strict;
use warnings;

use Cwd qw(abs_path);
use File::Basename;
use PostgreSQL::Test::Utils;
use Rowlog::Test;
use Test::More;

my @reference = glob 'docs/reference/*.md';
my @pages = (glob('*.md docs/*.md docs/guides/*.md'), @reference);

sub prose { return slurp_file(shift) =~ s/^ *```.*?^ *```$//gmsr; }

# As GitHub makes them from the headings.
sub anchors
{
	return map { lc =~ s/[^\w -]//gr =~ tr/ /-/r } prose(shift) =~ /^#+ +(.+)/gm;
}

my (@broken, %linked);
for my $page (@pages)
{
	for my $link (grep { !/^\w+:/ } prose($page) =~ /\]\(([^)\s]+)\)/g)
	{
		my ($file, $anchor) = split /#/, $link;
		my $target = $file eq '' ? $page : dirname($page) . "/$file";

		if (!-e $target || (defined $anchor && !grep { $_ eq $anchor } anchors($target)))
		{
			push @broken, "$page: $link";
		}
		else { $linked{$page}{ abs_path($target) } = 1; }
	}
}
is(join("\n", @broken), '', 'every link and anchor resolves');

for my $index (qw(docs/guides docs/reference))
{
	is(join(' ', grep { !$linked{"$index.md"}{ abs_path($_) } } glob "$index/*.md"), '', "$index.md lists every page");
}

# A section runs to the next heading of any level, so an entry's example comes before its subsections.
my %section = map { slurp_file($_) =~ /^#+ (\w+)\n(.*?)(?=^#+ |\z)/gms } @reference;

my $node = start_server('main');
$node->safe_psql('postgres', 'SELECT rowlog.create_log()');
my @objects = split /\n/, $node->safe_psql(
	'postgres', q{
	SELECT concat_ws(' ', proname, array_to_string(proargnames[:pronargs], ' '))
	FROM pg_proc WHERE pronamespace = 'rowlog'::regnamespace
	UNION ALL
	SELECT relname || ' ' || string_agg(attname, ' ' ORDER BY attnum)
	FROM pg_class JOIN pg_attribute ON attrelid = oid AND attnum > 0
	WHERE relnamespace = 'rowlog'::regnamespace AND relkind IN ('r', 'v')
	   OR relnamespace = 'public'::regnamespace AND relkind = 'v'
	GROUP BY relname});
cmp_ok(scalar @objects, '>', 30, 'the functions and views were found');

my $code = qr/(?:(?!```).*\n)+```\n/;
for my $object (sort @objects)
{
	my ($name, @parts) = split / /, $object;
	my $in_order = join '.*', map { "\\b$_\\b" } $name, @parts;
	my ($signature, $rest) = ($section{$name} // '') =~ /\A\n```text\n($code)\n(?s:(.*))/;

	like($signature, qr/$in_order/s, "$name has a heading, and under it its signature");
	like($rest, qr/\A[A-Z].*\n(?s:.*)^```sql\n$code\n```text\n/m, "$name has a sentence, and an example with its output");
}

done_testing();
