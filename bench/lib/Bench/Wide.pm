# Everything that the write and read sections leave out, each at two sizes.
package Bench::Wide;
use v5.26;
use warnings;
use List::Util qw(sum);
use Time::HiRes qw(clock_gettime CLOCK_MONOTONIC);

use Bench::Contenders qw(rowlogs);
use Bench::Grid qw(by_contender time_cell bytes_cell);
use Bench::Options qw(scaled rounds);
use Bench::Query qw(two_sizes two_logs growth mark picked);
use Bench::Race qw(race);
use Bench::Report qw(fastest_of);
use Bench::Server qw(new_database);
use Bench::Session qw(expand sql_file);
use Bench::Trial qw(each_row $CHANGE);
use Bench::Write qw(report_release);

my %INSERT = (operation => 'INSERT', run => 'INSERT INTO t TABLE source');
my %UPDATE = (operation => 'UPDATE', run => "UPDATE t $CHANGE");
my %HALF   = (
	operation => 'UPDATE',
	fill      => 'INSERT INTO t SELECT * FROM source WHERE id % 2 = 0',
	again     => 'DELETE FROM t; {{fill}}');

my $ONE_ROW = "UPDATE t $CHANGE WHERE id = i;";
my $CSV     = ($ENV{PGHOST} // '') . '/source.csv';    # a folder that the server can write to

sub keyed_by {
	my ($key, $columns) = @_;
	return (%INSERT, key => $key, columns => "$columns, 'name ' || i AS name, i % 100 AS score");
}

sub six_columns_of {
	my ($expression) = @_;
	return (%INSERT, columns => join ', ', 'i::bigint AS id', map { "$expression AS c$_" } 1 .. 6);
}

sub first_writes {
	my ($database, %workload) = @_;
	return sum map { Bench::Session->new($database)->seconds("UPDATE t $CHANGE WHERE id = $_") } 1 .. $workload{rows};
}

# Transactions that each update $size rows, and start $stride rows apart.
sub statements_of {
	my ($size, $stride) = @_;
	return each_row("UPDATE t $CHANGE WHERE id BETWEEN i AND i + $size - 1; COMMIT;", $stride // $size);
}

# The clients take turns at blocks of 100 rows.  The first statement of each loads what it needs.
sub clients_at_once {
	my ($database, %workload) = @_;
	my @clients = map { Bench::Session->new($database) } 1 .. 32;
	$_->query("BEGIN; UPDATE t $CHANGE WHERE id = 1; ROLLBACK") for @clients;

	my $start = clock_gettime(CLOCK_MONOTONIC);
	$clients[$_]->start(expand(statements_of(100, 100 * @clients), %workload, first => 1 + 100 * $_)) for keys @clients;
	$_->finish for @clients;
	return clock_gettime(CLOCK_MONOTONIC) - $start;
}

my %TIMESTAMPS  = six_columns_of(q{timestamptz '2024-01-01 00:00+00' + i * interval '1234.567891 s'});
my %FIRST_WRITE = (operation => 'UPDATE', rows => 20, timer => \&first_writes);

# Each runs at its size and at a tenth of it. "count" tables or partitions shrink with it,
# and "without" matches the contenders that cannot run it.
my @WRITES = (
	{ name => 'COPY', operation => 'INSERT', create => "CREATE TABLE t (LIKE source, PRIMARY KEY (id)); COPY source TO '$CSV'",
		run => "COPY t FROM '$CSV'" },
	{
		name => 'upsert',
		%HALF, run => q{INSERT INTO t TABLE source ON CONFLICT (id) DO UPDATE SET status = 'held'},
	},
	{
		name => 'MERGE',
		%HALF, run => q{MERGE INTO t USING source s ON t.id = s.id
			WHEN MATCHED THEN UPDATE SET status = 'held'
			WHEN NOT MATCHED THEN INSERT (id, email, total) VALUES (s.id, s.email, s.total)},
	},
	{ name => 'TRUNCATE', operation => 'TRUNCATE', run => 'TRUNCATE t', without => qr/row-level/ },
	{ name => 'first write of a connection',   %FIRST_WRITE },
	{ name => 'statements in one transaction', %UPDATE, run => each_row($ONE_ROW) },
	{
		name => 'savepoints',
		%UPDATE, run => each_row("BEGIN $ONE_ROW EXCEPTION WHEN division_by_zero THEN END;"),
	},

	{ name => 'statements of 10 rows',  %UPDATE, run => statements_of(10) },
	{ name => 'statements of 100 rows', %UPDATE, run => statements_of(100) },
	{ name => 'one long statement',     %UPDATE, rows => 1_000_000 },
	{ name => '32 clients',             %UPDATE, rows => 128_000, timer => \&clients_at_once },
	{
		name      => 'cascade through three tables',
		operation => 'DELETE',
		rows      => 5_000,
		changes   => 5,
		tables    => [qw(t lines notes)],
		create    => sql_file('cascade'),
		fill      => q{INSERT INTO t TABLE source;
			INSERT INTO lines SELECT id * 3 + n, id, 'product ' || id % 211 + n, total FROM t, generate_series(0, 2) n;
			INSERT INTO notes SELECT id, id * 3, 'checked by ' || email FROM t},
		run => 'DELETE FROM t',
	},
	{
		name => 'values of 100 kB',
		%INSERT,
		rows    => 300,
		columns => q{i::bigint AS id, (SELECT string_agg(md5(i || ' ' || n), '') FROM generate_series(1, 3200) n) AS body},
	},

	{ name => 'uuid key',      keyed_by('id',         'md5(i::text)::uuid AS id') },
	{ name => 'text key',      keyed_by('id',         q{'user' || i || '@example.com' AS id}) },
	{ name => 'composite key', keyed_by('tenant, id', q{'tenant ' || i % 50 AS tenant, i AS id}) },

	{ name => 'numeric columns',   six_columns_of('round(i / 7.0, 6)') },
	{ name => 'timestamp columns', %TIMESTAMPS },
	{
		name => 'timestamp columns, not UTC',
		%TIMESTAMPS, run => "BEGIN; SET LOCAL timezone = 'America/New_York'; $INSERT{run}; COMMIT",
	},
	{ name => 'enum columns',   six_columns_of('(enum_range(NULL::mood))[i % 3 + 1]') },
	{ name => 'domain columns', six_columns_of('i::positive') },
	{ name => 'array columns',  six_columns_of('ARRAY[i, i + 1, i + 2, i + 3]') },
	{ name => 'jsonb columns',  six_columns_of(q{jsonb_build_object('n', i, 'tags', ARRAY['a', 'b'])}) },

	{ name => 'partitioned log', %UPDATE, without => qr/packed/, log => sql_file('partitioned_log') },
	{ name => q{dklab's log}, %UPDATE, log => sql_file('dklab_log'), without => qr/packed|level/ },
	{
		name => 'log with three more indexes',
		%UPDATE, log => 'SELECT rowlog.create_log(); CREATE INDEX ON rowlog (author, id);
			CREATE INDEX ON rowlog (transaction_id); CREATE INDEX ON rowlog USING gin (data_new)',
	},

	{ name => 'partitions', count => 1000, %UPDATE, create => sql_file('partitioned_table') },
	{
		name => 'logged tables',
		count => 1000,
		operation => 'INSERT',
		create    => sql_file('many_tables'),
		numbered  => 1,
		again     => q{SELECT 'DELETE FROM t' || n FROM generate_series(1, {{count}}) n \gexec},
		run       => each_row(q{EXECUTE format('INSERT INTO t%s VALUES ($1)', i % {{count}} + 1) USING i; COMMIT;}),
	},
);

my @READS = (
	{ name => 'data_op_log, all',         sql => 'TABLE data_op_log' },
	{ name => 'transaction_details, all', sql => 'TABLE transaction_details' },
	{ name => 'history of 100 rows', sql => q{SELECT * FROM generate_series(1, 100) i, rowlog.history('t', i)} },
	{ name => 'as_of, whole table',  sql => 'SELECT * FROM rowlog.as_of(NULL::t, ' . mark('inserted') . ')' },
	{
		name    => 'revert, 100 entries',
		sql     => 'SELECT * FROM rowlog.revert(transaction_id =>
			(SELECT transaction_id FROM rowlog ORDER BY id DESC LIMIT 1))',
		changes => 1,
	},
	{ name => 'erase, one row',     sql => q{SELECT rowlog.erase('t', 77)},                          changes => 1 },
	{ name => 'prune, half the log', sql => q{SELECT rowlog.prune('rowlog', } . mark('scalars') . ')', changes => 1 },
);

my $ENABLE_SCHEMA = 'SELECT rowlog.enable_schema(current_schema::regnamespace)';

sub at_size {
	my ($workload, $factor) = @_;
	my %sized = (rows => 15_000, without => qr/^$/, %$workload);
	$sized{contenders} = [grep { !/$sized{without}/ } 'no trigger', rowlogs(), qw(statement-level row-level)];
	$sized{$_} = scaled($sized{$_} * $factor) for grep { $sized{$_} } qw(rows count);
	$sized{name}   = "$sized{count} $sized{name}"      if $sized{count};
	$sized{tables} = [map { "t$_" } 1 .. $sized{count}] if $sized{numbered};
	return \%sized;
}

sub writes {
	my $types = q{CREATE TYPE mood AS ENUM ('sad', 'fine', 'glad'); CREATE DOMAIN positive int CHECK (VALUE > 0)};
	my @workloads = map { race(rounds(3), %$_, prepare => $types) } map { (at_size($_, 0.1), at_size($_, 1)) } @WRITES;
	by_contender('Other writes, in added microseconds per row',
		fastest_of(rounds(3)) . q{"no trigger" is the write's own time, which is taken off the others.},
		\&time_cell, @workloads);
	by_contender('Their log bytes / added WAL bytes per changed row', '', \&bytes_cell, @workloads);
	report_release(@workloads);
}

sub reads {
	my @reads = picked(@READS) or return;
	my $db    = new_database('wide', 'rowlog');
	my $sizes = two_logs($db, scaled(50_000));
	growth($db, "Logs of $sizes entries", rounds(2), 'time', @reads);
}

# status lists both schemas, but only the one being measured is logged.
sub catalogs {
	my @queries = picked(
		{ name => 'enable_schema', sql => $ENABLE_SCHEMA, changes => 1 },
		{ name => 'status', sql => 'TABLE rowlog.status', changes => 1, first => $ENABLE_SCHEMA }) or return;
	my $db    = new_database('wide', 'rowlog');
	my $sizes = two_sizes($db, 'many_tables', count => scaled(100));
	growth($db, "Schemas of $sizes tables", rounds(2), 'time', @queries);
}

sub run {
	say "\n## Wide";
	writes();
	reads();
	catalogs();
}

1;
