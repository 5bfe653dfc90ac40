# DDL on a table, on its partitions and on its log at once, which read each other's catalog rows unlocked.
use strict;
use warnings;

use IPC::Run;
use PostgreSQL::Test::Utils;
use Rowlog::Test;
use Test::More;

my $node = start_server('main');
my $dir = PostgreSQL::Test::Utils::tempdir;
my $db = session($node);
$db->run(
	q{CREATE TABLE t (id integer PRIMARY KEY, pin text);
	  CREATE TABLE p (id integer PRIMARY KEY, v integer) PARTITION BY RANGE (id);
	  CREATE TABLE p1 PARTITION OF p FOR VALUES FROM (0) TO (10) PARTITION BY LIST (id);
	  CREATE TABLE p2 PARTITION OF p FOR VALUES FROM (10) TO (20) PARTITION BY LIST (id);
	  SELECT rowlog.enable('t', 'mask=>pin'), rowlog.enable('p')});
my $start = $db->run('SELECT now()');

my %rounds = (
	columns => q{ALTER TABLE t RENAME pin TO code; ALTER TABLE t ADD x integer; ALTER TABLE t RENAME code TO pin;
	             ALTER TABLE t DROP x; INSERT INTO t VALUES (1, 'secret'); DELETE FROM t;},
	first   => 'CREATE TABLE p11 (LIKE p); ALTER TABLE p1 ATTACH PARTITION p11 DEFAULT; ALTER TABLE p1 DETACH PARTITION p11; DROP TABLE p11;',
	second  => 'CREATE TABLE p21 PARTITION OF p2 DEFAULT; DROP TABLE p21;',
	tables  => q{CREATE TABLE brief (id integer PRIMARY KEY); SELECT rowlog.enable('brief'); DROP TABLE brief;},
	log     => q{ALTER TABLE rowlog ALTER op_note SET DEFAULT 'x'; ALTER TABLE rowlog ALTER op_note DROP DEFAULT;},
	monitor => q{SELECT rel, warnings FROM rowlog.status WHERE warnings <> '{}' AND rel::text IN ('t', 'p');},);
my (%output, @runs);
for my $name (sort keys %rounds)
{
	append_to_file("$dir/$name", "$rounds{$name}\n" x 150);
	push @runs, IPC::Run::start([ qw(psql -XAtq -d), $node->connstr('postgres'), '-f', "$dir/$name" ], '<', \undef, '>&', \$output{$name});
}
$_->finish for @runs;

is(($output{$_} // '') =~ s/^\n//gmr, '', "no error and no warning: $_") for sort keys %rounds;
is($db->run(q{SELECT table_name, detail FROM rowlog.journal WHERE event = 'uncovered'}), '', 'no command saw a trigger as missing');
is($db->error("SELECT rowlog.as_of(NULL::t, '$start', partial => true), rowlog.as_of(NULL::p, now())"), '', 'the journal fits both tables');
is($db->run(q{SELECT count(*), count(*) FILTER (WHERE e::text ~ 'secret') FROM rowlog e}), '300|0', 'each write is logged, and masked');

done_testing();
