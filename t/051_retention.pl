# What erase and prune remove is in no dump, and the rest is.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Rowlog::Test;
use Test::More;

my $node = start_server('main');
my $db = session($node);

sub dumped
{
	my ($pattern) = @_;
	my ($dump) = run_command([ 'pg_dump', $node->connstr('postgres') ]);
	my %found = map { $_ => 1 } $dump =~ /($pattern)/g;
	return join ' ', sort keys %found;
}

$db->run($_) for split /\n/, <<'SQL';
CREATE TABLE people (id integer PRIMARY KEY, name text, phone text, doc jsonb, tags text[], city text)
SELECT rowlog.enable('people', 'query=>on')
INSERT INTO people VALUES (1, 'mine_name', 'mine_phone', '{"mine_key": "mine_value"}', '{mine_tag}', 'mine_city')
INSERT INTO people VALUES (2, 'theirs_name', 'theirs_phone')
ALTER TABLE people RENAME name TO full_name; ALTER TABLE people DROP phone; ALTER TABLE people RENAME TO persons
SELECT rowlog.set_context('clerk', op_note => 'mine_note', meta => '["mine_meta"]'); UPDATE persons SET full_name = 'mine_new' WHERE id = 1
SELECT rowlog.create_log('later'); SELECT rowlog.enable('persons', 'rowlog=>later')
UPDATE persons SET id = 3, full_name = repeat('mine_long ', 5000) WHERE id = 1
TRUNCATE persons
SQL
is(dumped(qr/mine_[a-z]+/), join(' ', map { "mine_$_" } qw(city key long meta name new note phone tag value)), 'a dump has the values');

$db->run(q{SELECT rowlog.erase('persons', 3, '{full_name}')});
is(dumped(qr/mine_[a-z]+/), 'mine_city mine_key mine_phone mine_tag mine_value', 'erasing a column removes it under each name, key and log');
is($db->run(q{SELECT rowlog.erase('persons', 3)}), 4, 'erasing the row counts its entries');
is(dumped(qr/(?:mine|theirs)_[a-z]+|clerk/), 'clerk theirs_name theirs_phone', 'and leaves only who did it, and other rows');
is($db->run(q{SELECT count(*) FROM rowlog.journal WHERE event = 'erase'}), 2, 'both calls are on record');

my $start = $db->run('SELECT now()');
$db->run(q{INSERT INTO persons VALUES (5, 'age_old')});
$db->run(q{BEGIN; INSERT INTO persons VALUES (6, 'age_straddling')});
my $cut = $db->run('SELECT clock_timestamp()');
$db->run(q{INSERT INTO persons VALUES (7, 'age_new'); COMMIT});
my $end = $db->run('SELECT now()');
$db->run(q{UPDATE persons SET full_name = NULL WHERE id = 7});
is($db->run("SELECT rowlog.prune('later', '$cut')"), 4, 'prune counts the entries');
is($db->run(q{SELECT string_agg(pk, ' ' ORDER BY id) FROM later}), '6 7 7', 'it keeps a transaction whole');
like($db->error("SELECT rowlog.as_of(NULL::persons, '$start')"), qr/removed from the log/, 'as_of stops there');
is($db->run("SELECT full_name FROM rowlog.as_of(NULL::persons, '$end', 7)"), 'age_new', 'and works after it');

done_testing();
