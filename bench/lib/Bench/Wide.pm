# Everything that the write and read sections leave out, each at two sizes.
package Bench::Wide;
use v5.26;
use warnings;
use List::Util qw(sum);

use Bench::Grid qw(by_contender time_cell);
use Bench::Options qw(scaled rounds);
use Bench::Query qw(in_schema two_sizes two_logs growth mark picked);
use Bench::Report qw(fastest_of);
use Bench::Server qw(new_database);
use Bench::Session qw(sql_file);
use Bench::Trial qw(compare each_row $CHANGE);

my %INSERT = (operation => 'INSERT', run => 'INSERT INTO t TABLE source');
my %UPDATE = (operation => 'UPDATE', run => "UPDATE t $CHANGE");
my %HALF   = (operation => 'UPDATE', fill => 'INSERT INTO t SELECT * FROM source WHERE id % 2 = 0');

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
	my ($db, %workload) = @_;
	return sum map {
		my $fresh = Bench::Session->new('wide');
		in_schema($fresh, 'trial');
		$fresh->seconds("UPDATE t $CHANGE WHERE id = $_");
	} 1 .. $workload{rows};
}

my %TIMESTAMPS  = six_columns_of(q{timestamptz '2024-01-01 00:00+00' + i * interval '1234.567891 s'});
my %FIRST_WRITE = (operation => 'UPDATE', rows => 20, timer => \&first_writes);

# PL/pgSQL compiles a function for each table and never frees it, which slows down later DDL.
my %MANY = (count => 1000, alone => 1);

# Each runs at its size and at a tenth of it. "count" tables or partitions shrink with it.
my @WRITES = (
	{ name => 'COPY', operation => 'INSERT', before => "COPY source TO '$CSV'", run => "COPY t FROM '$CSV'" },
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
	{
		name       => 'TRUNCATE',
		operation  => 'TRUNCATE',
		run        => 'TRUNCATE t',
		contenders => ['no trigger', 'rowlog', 'statement-level'],
	},
	{ name => 'first write of a connection',   %FIRST_WRITE },
	{ name => 'statements in one transaction', %UPDATE, run => each_row($ONE_ROW) },
	{
		name => 'savepoints',
		%UPDATE, run => each_row("BEGIN $ONE_ROW EXCEPTION WHEN division_by_zero THEN END;"),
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

	{ name => 'partitioned log', %UPDATE, log => sql_file('partitioned_log') },
	{ name => q{dklab's log}, %UPDATE, log => sql_file('dklab_log'), contenders => ['no trigger', 'rowlog'] },
	{
		name => 'log with three more indexes',
		%UPDATE, log => 'SELECT rowlog.create_log(); CREATE INDEX ON rowlog (author, id);
			CREATE INDEX ON rowlog (transaction_id); CREATE INDEX ON rowlog USING gin (data_new)',
	},

	{ name => 'partitions', %MANY, %UPDATE, create => sql_file('partitioned_table') },
	{
		name => 'logged tables',
		%MANY,
		operation => 'INSERT',
		create    => sql_file('many_tables'),
		numbered  => 1,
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
	my %sized = (rows => 15_000, contenders => ['no trigger', qw(rowlog statement-level row-level)], %$workload);
	$sized{$_} = scaled($sized{$_} * $factor) for grep { $sized{$_} } qw(rows count);
	$sized{name}   = "$sized{count} $sized{name}"      if $sized{count};
	$sized{tables} = [map { "t$_" } 1 .. $sized{count}] if $sized{numbered};
	return \%sized;
}

sub writes {
	my $db = new_database('wide', 'rowlog');
	$db->query(q{CREATE TYPE mood AS ENUM ('sad', 'fine', 'glad'); CREATE DOMAIN positive int CHECK (VALUE > 0)});
	my @workloads = map { (at_size($_, 0.1), at_size($_, 1)) } picked(@WRITES);
	$_->{result} = compare($db, rounds(3), %$_) for @workloads;
	by_contender('Other writes, in added microseconds per row',
		fastest_of(rounds(3)) . q{"no trigger" is the write's own time, which is taken off the others.},
		\&time_cell, @workloads);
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
