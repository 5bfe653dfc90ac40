# A table to write to, under one contender.  A workload describes it:
#
#   rows       how many rows the table "source" has
#   columns    a select list over i = 1 .. rows, which makes "source"
#   operation  what happens to each row; t starts empty for INSERT, else as a copy of "source"
#   key        t's primary key
#   create     SQL that makes t
#   fill       SQL that fills t
#   tables     the tables to log, if not t
#   log        SQL that makes the log
#   arguments  for rowlog.enable()
package Bench::Trial;
use v5.26;
use warnings;
use Exporter qw(import);

use Bench::Contenders qw(contender attach);
use Bench::Session qw(expand sql_file);

our @EXPORT_OK = qw(new_schema each_row with_defaults fill_source make_tables start_logging set_up $CHANGE);

# An update of two of the default columns.
our $CHANGE = q{SET status = 'held', total = total + 1};

my %DEFAULTS = (
	columns => sql_file('mixed_columns'),
	key     => 'id',
	create  => 'CREATE TABLE t (LIKE source, PRIMARY KEY ({{key}}))',
	fill    => 'INSERT INTO t TABLE source',
	tables  => ['t'],
	log     => 'SELECT rowlog.create_log()',
	first   => 1,
);

sub with_defaults {
	my (%workload) = @_;
	return (%DEFAULTS, %workload);
}

# A loop on the server, which keeps the client and its round trips out of the figures.
sub each_row {
	my ($body, $stride) = @_;
	$stride //= 1;
	return "DO \$\$ BEGIN FOR i IN {{first}} .. {{first}} + {{rows}} - 1 BY $stride LOOP $body END LOOP; END \$\$";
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

# The seed gives every contender the same rows.
sub fill_source {
	my ($db, %workload) = @_;
	$db->query(expand(<<~'SQL', %workload));
		TRUNCATE source;
		SELECT setseed(1.0 / {{first}});
		INSERT INTO source SELECT {{columns}} FROM generate_series({{first}}, {{first}} + {{rows}} - 1) i;
		VACUUM (FREEZE, ANALYZE) source
		SQL
}

sub make_tables {
	my ($db, %workload) = @_;
	$db->query(expand('CREATE TABLE source AS SELECT {{columns}} FROM generate_series(1, 0) i', %workload));
	fill_source($db, %workload);
	$db->query(expand('{{create}}', %workload));
	$db->query(expand('{{fill}}; VACUUM (FREEZE, ANALYZE) t', %workload)) if $workload{operation} ne 'INSERT';
}

sub start_logging {
	my ($db, $contender, %workload) = @_;
	$db->query(expand("{{log}};\n$contender->{alter_log}", %workload)) if $contender->{install};
	$db->query(attach($contender, $_, @workload{qw(key arguments)})) for $workload{tables}->@*;
}

# A table in the schema "trial" under the named contender, for callers that do their own measuring.
sub set_up {
	my ($db, $name, %given) = @_;
	my %workload = with_defaults(%given);
	new_schema($db);
	make_tables($db, %workload);
	start_logging($db, contender($name), %workload);
}

1;
