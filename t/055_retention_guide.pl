# Follows docs/guides/retention.md on a log with fifteen months of entries.
use strict;
use warnings;

use Rowlog::Project;
use Test::More;

my $project = Rowlog::Project->new('docs/guides/retention.md', 'shop');
my $guide = $project->guide;
$project->sh(q{psql -U postgres -c 'CREATE EXTENSION rowlog CASCADE'});
$project->sql(<<'SQL');
CREATE TABLE orders (id int PRIMARY KEY, note text);
CREATE TABLE users (id int PRIMARY KEY);
SELECT rowlog.enable_schema('public');
DO $$ BEGIN FOR month IN REVERSE 14..0 LOOP
    INSERT INTO orders SELECT month * 1000 + g, repeat('note ', 20) FROM generate_series(1, 200) g;
    INSERT INTO users VALUES (month);
    UPDATE rowlog SET stamp = stamp - age, changed_at = changed_at - age
    FROM (SELECT month * interval '1 month' + interval '1 hour') AS ago (age) WHERE stamp = now();
    COMMIT;
END LOOP; END $$;
SQL
my $ENTRIES = q{SELECT count(*), md5(string_agg(e::text, '' ORDER BY id)) FROM rowlog e};
my $kept = $project->sql("$ENTRIES WHERE stamp > now() - interval '13 months'");
my $first_digest = $project->sql('SELECT rowlog.seal()');

$project->sql($guide->take('Make the log a packed one'));
$project->add_files("==> rowlog-daily.sql\n" . $guide->take('The daily job'));
my ($job, $check) = map { $guide->take('The daily job', 'sh') } 1, 2;
$project->sh($job);
like($project->sh('cat digests.txt'), qr/\A402\n2412\nrowlog1:\S+\n\z/, 'the job prunes two months, packs twelve, and seals');
is($project->sql($ENTRIES), $kept, 'thirteen months are there, unchanged');
is($project->sql('SELECT count(*) FROM ONLY rowlog'), 201, 'the last day is not packed');
is($project->sh($check), "t\n", 'the log verifies');

$project->sql('DELETE FROM users');
$project->sh($job);
is($project->sh($check), "t\n", 'and after the next run');
is($project->sql("SELECT bool_and(ok) FROM rowlog.verify('rowlog', '$first_digest')"), 't', 'against an older digest too');

$project->sql('VACUUM FULL rowlog');
like($project->sql($guide->take('See what takes the space')), qr/^(?=.*^rowlog\|\d+ kB$)(?=.*^rowlog_packs\|\d+ kB$)/ms, 'sizes on disk');
like($project->sql($guide->take('See what takes the space')), qr/\Apublic\|orders\|2600\|\S+\|\d+ kB\npublic\|users\|28\|/, 'sizes by table');

$project->all_followed_ok;
done_testing();
