# The README's SQL runs, and prints what the README shows.
use strict;
use warnings;

use Rowlog::Document;
use Rowlog::Test;
use Test::More;

my $node   = new_server('main');
my $readme = Rowlog::Document->new('README.md');
$node->start;

sub squeezed { return join "\n", map { s/^\s+|\s+$//gr } grep { !/^\(\d+ rows?\)$/ } split /\n/, shift }

$readme->run($node, 'rowlog');
is( squeezed($readme->run($node, 'rowlog', extra_params => [ '-P', 'format=aligned', '-P', 'tuples_only=off' ])),
	squeezed($readme->take('rowlog', 'text')),
	'the logged change is real output');
is( $readme->run($node, 'Read it, and go back'),
	join("\n",
		'"name"=>"Alice"|"name"=>"Alice Wang"', 'name|"Alice"|"Alice Wang"',
		'UPDATE|ana|{"name": "Alice Wang"}',    '1|Alice|hunter2',
		'1|users|1|reverted'),
	'reading and going back');
$readme->all_run_ok;

is( $node->safe_psql(
		'postgres', q{
		SELECT count(*) > 40, string_agg(pg_describe_object(classid, objid, 0), ', ')
		                      FILTER (WHERE obj_description(objid, classid::regclass::name) IS NULL)
		FROM pg_depend JOIN pg_extension e ON e.oid = refobjid
		WHERE extname = 'rowlog' AND deptype = 'e' AND classid <> 'pg_cast'::regclass AND NOT EXISTS (
			SELECT FROM pg_type WHERE oid = objid AND (typrelid <> 0 OR typelem <> 0))}),
	't|', 'every object has a comment');

done_testing();
