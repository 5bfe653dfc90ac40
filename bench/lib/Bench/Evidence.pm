# seal and verify beside a COPY of the same entries, and many calls of erase.
package Bench::Evidence;
use v5.26;
use warnings;
use List::Util qw(max min);

use Bench::Contenders qw(contenders);
use Bench::Memory qw(peak_megabytes);
use Bench::Options qw(scaled rounds chosen);
use Bench::Query qw(in_schema);
use Bench::Report qw(number fastest fastest_of ratio target table);
use Bench::Server qw(new_database);
use Bench::Session qw(expand sql_file);

my @LOGS = ('rowlog', 'rowlog, packed');
my %CALL = (
	COPY   => q{COPY (TABLE rowlog) TO '/dev/null'},
	seal   => 'SELECT rowlog.seal()',
	verify => 'SELECT count(*) FROM rowlog.verify() WHERE NOT ok');

# The smallest entries are the hard case, since each costs four hashes whatever its size.
my %FILL = (
	'mixed columns' => sub { expand(sql_file('filled_log'), rows => max(100, int($_[0] / 4)), columns => sql_file('mixed_columns')) },
	'one integer'   => sub {
		"CREATE TABLE t (id integer PRIMARY KEY); SELECT rowlog.enable('t'); INSERT INTO t SELECT generate_series(1, $_[0])";
	});

# Returns the number of entries.
sub fill_log {
	my ($db, $log, $fill) = @_;
	$db->query('DROP SCHEMA IF EXISTS trial CASCADE; CREATE SCHEMA trial');
	in_schema($db, 'trial');
	$db->query($fill);
	$db->query('SELECT rowlog.create_log(packed => true); SELECT rowlog.pack()') if $log =~ /packed/;
	$db->query('VACUUM ANALYZE; SELECT rowlog.seal()');
	return scalar $db->query('SELECT count(*) FROM rowlog');
}

sub speed_rows {
	my ($db, $log, $workload) = @_;
	my $entries = fill_log($db, $log, $FILL{$workload}->(scaled(400_000)));
	my %samples;

	for (1 .. rounds(5)) {
		$db->query('TRUNCATE rowlog_seals');
		push $samples{$_}->@*, $db->seconds($CALL{$_}) * 1e6 / $entries for qw(COPY seal verify);
	}
	$db->expect('problems', $CALL{verify}, 0);
	my $bytes = $db->query(q{SELECT pg_total_relation_size('rowlog_seals')}) / $entries;
	my @head  = ("$log, $workload", number($entries));
	return [
		map {
			[@head, $_, (map { fastest(@$_) } @samples{ 'COPY', $_ }), target(ratio(map { min(@$_) } @samples{ $_, 'COPY' }), 'at most 2')]
		} qw(seal verify)
		],
		[[@head, target($bytes, 'at most 2')]];
}

sub memory_row {
	my ($db, $log, $entries) = @_;
	$entries = fill_log($db, $log, $FILL{'one integer'}->($entries));
	$db->query('TRUNCATE rowlog_seals');
	return [$log, map { number($_) } $entries, map { peak_megabytes($CALL{$_}, undef, 'evidence') } qw(seal verify)];
}

sub erase_row {
	my ($db, $log, $arguments) = @_;
	my @calls   = map { scaled($_) } 500, 5000;
	my @seconds = map {
		fill_log($db, $log, $FILL{'one integer'}->($_));
		$db->seconds("SELECT sum(rowlog.erase('t', id$arguments)) FROM t");
	} @calls;
	return ["$log$arguments", join(' and ', map { number($_) } @calls), (map { number($_ * 1000) } @seconds),
		target(ratio(reverse @seconds), 'at most 15')];
}

sub run {
	my $db   = new_database('evidence', 'rowlog');
	my @logs = map { $_->{name} } contenders(@LOGS);
	my (@speed, @space);
	say "\n## Evidence";

	for my $log (@logs) {
		for my $workload (grep { chosen(workload => "seal, $_") } sort keys %FILL) {
			my ($speed, $space) = speed_rows($db, $log, $workload);
			push @speed, @$speed;
			push @space, @$space;
		}
	}
	table('Microseconds per entry', fastest_of(rounds(5)),
		[qw(Log Entries Function), 'COPY to nowhere', 'Its own', 'Times COPY', qw(Target Verdict)], @speed);
	table('What the seals take', '', [qw(Log Entries), 'Bytes per entry', qw(Target Verdict)], @space);

	table('Peak private memory, in MB', '', [qw(Log Entries seal verify)],
		map { (memory_row($db, $_, scaled(1e5)), memory_row($db, $_, scaled(1e6))) } @logs)
		if chosen(workload => 'memory');

	table('Many calls of erase, on a sealed log', 'One transaction erases each row of the table.',
		['Log', 'Calls', 'Few, ms', 'Many, ms', qw(Growth Target Verdict)],
		map { (erase_row($db, $_, ''), erase_row($db, $_, ', with_key => true')) } @logs)
		if chosen(workload => 'erase');
}

1;
