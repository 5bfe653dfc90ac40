# Runs a write workload under each contender. Every trial gets a new table t and a new log.
#
#   name, rows, contenders
#   operation  what happens to each row; t starts empty for INSERT, else as a copy of "source"
#   run        the SQL that is timed
#   timer      or a function of the connection and the workload that returns seconds
#   columns    a select list over i = 1 .. rows, which makes the table "source"
#   key        t's primary key
#   create     SQL that makes t
#   fill       SQL that fills t
#   tables     the tables to log, if not t
#   log        SQL that makes the log
#   arguments  for rowlog.enable()
#   before     SQL to run just before the timed part
#   alone      use a new connection for each trial
#   earlier    how many entries of another table the log starts with
#   unlogged   no entries are expected
package Bench::Trial;
use v5.26;
use warnings;
use Exporter qw(import);
use List::Util qw(min);

use Bench::Contenders qw(contender contenders attach);
use Bench::Report qw(median spread);
use Bench::Session qw(expand sql_file);

our @EXPORT_OK = qw(compare new_schema each_row set_up $CHANGE);

# An update of two of the default columns.
our $CHANGE = q{SET status = 'held', total = total + 1};

my %DEFAULTS = (
	columns => sql_file('mixed_columns'),
	key     => 'id',
	create  => 'CREATE TABLE t (LIKE source, PRIMARY KEY ({{key}}))',
	fill    => 'INSERT INTO t TABLE source',
	tables  => ['t'],
	log     => 'SELECT rowlog.create_log()',
	run     => '',
	before  => '',
	earlier => 0,
);

# A loop on the server, which keeps the client and its round trips out of the figures.
sub each_row {
	my ($body) = @_;
	return "DO \$\$ BEGIN FOR i IN 1 .. {{rows}} LOOP $body END LOOP; END \$\$";
}

# The checkpoint lets the server reuse its WAL files, as it does in a steady state.
sub new_schema {
	my ($db) = @_;
	$db->query(<<~'SQL');
		DROP SCHEMA IF EXISTS trial CASCADE;
		CHECKPOINT;
		CREATE SCHEMA trial;
		SET search_path = trial, public
		SQL
}

sub make_source {
	my ($db, %workload) = @_;
	$db->query(expand(<<~'SQL', %workload));
		SET search_path = public;
		DROP TABLE IF EXISTS source;
		CREATE TABLE source AS SELECT {{columns}} FROM generate_series(1, {{rows}}) i;
		VACUUM (FREEZE, ANALYZE) source
		SQL
}

sub make_table {
	my ($db, $contender, %workload) = @_;
	my $fill = $workload{operation} eq 'INSERT' ? '' : '{{fill}}; VACUUM (FREEZE, ANALYZE) t';
	new_schema($db);
	$db->query(expand("{{create}}; $fill; {{log}}", %workload));
	$db->query(attach($contender, $_, @workload{qw(key arguments)})) for $workload{tables}->@*;
	$db->query(expand('{{before}}', %workload));
}

# A table under the named contender, for callers that do their own measuring.
sub set_up {
	my ($db, $name, %workload) = @_;
	my $contender = contender($name);
	make_source($db, %DEFAULTS, %workload);
	make_table($db, $contender, %DEFAULTS, %workload);
}

# The log's size and the WAL position.
sub bytes_so_far {
	my ($db, $log) = @_;
	return split /\|/, $db->query(<<~"SQL");
		SELECT sum(pg_total_relation_size(relid)), pg_current_wal_insert_lsn() - '0/0'
		FROM (SELECT relid FROM pg_partition_tree('$log') UNION SELECT '$log') parts
		SQL
}

# Returns microseconds, log bytes and WAL bytes, each per row.
sub trial {
	my ($db, $contender, %workload) = @_;
	my ($rows, $log) = ($workload{rows}, $contender->{log});
	my $run = expand($workload{run}, %workload, begin => $contender->{begin});

	$db = Bench::Session->new(scalar $db->query('SELECT current_database()'))
		if $contender->{alone} || $workload{alone};
	make_table($db, $contender, %workload);
	if ($contender->{replay}) {
		$db->query("$run; CREATE TABLE ready AS TABLE rowlog; VACUUM FREEZE ready; TRUNCATE rowlog");
		$run = 'INSERT INTO rowlog TABLE ready';
	}
	my $earlier = $log eq 'rowlog' ? $workload{earlier} : 0;
	$db->query(expand(sql_file('earlier_entries'), count => $earlier)) if $earlier;
	my @before  = bytes_so_far($db, $log);
	my $seconds = $workload{timer} ? $workload{timer}->($db, %workload) : $db->seconds($run);
	my @after   = bytes_so_far($db, $log);

	my $per_row = $workload{unlogged} ? 0 : $contender->{entries}{ $workload{operation} } // 1;
	$db->expect("entries of $contender->{name} in $workload{name}",
		"SELECT count(*) FROM $log", $earlier + $rows * $per_row);
	$db->query($contender->{detach} // '');
	return (
		time  => $seconds * 1e6 / $rows,
		bytes => ($after[0] - $before[0]) / $rows,
		wal   => ($after[1] - $before[1]) / $rows);
}

# Returns, by contender: total and added time, its spread, log bytes and added WAL bytes.
sub compare {
	my ($db, $rounds, %given) = @_;
	my %workload   = (%DEFAULTS, %given);
	my @contenders = contenders($db, $workload{contenders}->@*) or return {};
	my (%samples, %result);

	make_source($db, %workload);
	for (1 .. $rounds) {
		for my $contender (@contenders) {
			my %sample = trial($db, $contender, %workload);
			push $samples{ $contender->{name} }{$_}->@*, $sample{$_} for keys %sample;
		}
		push @contenders, shift @contenders;    # so that no one always goes first
	}

	for my $contender (@contenders) {
		my $own  = $samples{ $contender->{name} };
		my $base = $contender->{replay} ? { time => [0], wal => [0] } : $samples{'no trigger'};
		$result{ $contender->{name} } = {
			total  => min($own->{time}->@*),
			spread => spread($own->{time}->@*),
			bytes  => median($own->{bytes}->@*),
			added  => $base && min($own->{time}->@*) - min($base->{time}->@*),
			wal    => $base && median($own->{wal}->@*) - median($base->{wal}->@*),
		};
	}
	return \%result;
}

1;
