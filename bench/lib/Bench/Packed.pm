# What it costs to read a packed log, beside a plain one with the same entries.
package Bench::Packed;
use v5.26;
use warnings;
use List::Util qw(min);

use Bench::Options qw(scaled rounds);
use Bench::Query qw(in_schema two_logs explain growth picked);
use Bench::Read qw(lookups);
use Bench::Report qw(fastest fastest_of ratio target table);
use Bench::Server qw(new_database);

# Each makes every value that it selects, which EXPLAIN alone would not.
my @SCANS = map { +{ name => $_->[0], sql => $_->[1], goal => 'at most 1' } } (
	['the log, every entry as text',   'SELECT e::text FROM rowlog e'],
	['data_op_log, every entry',       'SELECT * FROM data_op_log'],
	['transaction_details, every row', 'SELECT * FROM transaction_details'],
);

sub against_plain {
	my ($db, $rounds, $query) = @_;
	my %times;
	for my $schema ((qw(large plain)) x $rounds) {
		in_schema($db, $schema);
		push $times{$schema}->@*, explain($db, $query->{sql})->{time};
	}
	my @samples = @times{qw(large plain)};
	return [$query->{name}, (map { fastest(@$_) } @samples), target(ratio(map { min(@$_) } @samples), $query->{goal})];
}

sub run {
	my ($lookups, $scans) = ([picked(lookups())], [picked(@SCANS)]);
	return unless @$lookups || @$scans;
	my $db      = new_database('packed', 'rowlog');
	my $entries = scaled(20_000);
	my $sizes   = two_logs($db, $entries);

	$db->query('ALTER SCHEMA large RENAME TO plain');
	two_logs($db, $entries);
	for my $schema (qw(small large)) {
		in_schema($db, $schema);
		$db->query('SELECT rowlog.create_log(packed => true); SELECT rowlog.pack(); VACUUM ANALYZE');
	}

	say "\n## Reading a packed log";
	growth($db, "Look-ups in packed logs of $sizes entries", rounds(7), 'pages', @$lookups);
	table(
		'The larger log, packed and plain',
		fastest_of(rounds(7) . ' (look-ups) or ' . rounds(3)),
		['Query', 'Packed, ms', 'Plain, ms', qw(Ratio Target Verdict)],
		(map { against_plain($db, rounds(7), { %$_, goal => 'at most 3' }) } @$lookups),
		map { against_plain($db, rounds(3), $_) } @$scans);
}

1;
