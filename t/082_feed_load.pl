# A consumer that applies the feed to a copy ends with the same table, beside eight writers with slow
# commits, savepoints, nested triggers and key changes.  It stops at random rows, and so does the server.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Rowlog::Evidence;
use Rowlog::Test;
use Test::More;

note 'seed ', seed();
my $node = start_server('main', conf => "synchronous_commit = off\ndeadlock_timeout = 10ms\nautovacuum = off");

my $schema = <<'SQL';
CREATE TABLE t (id integer PRIMARY KEY, n integer, note text);
CREATE TABLE bulk (id serial PRIMARY KEY);
SELECT rowlog.enable('t'), rowlog.enable('bulk');

CREATE FUNCTION nested() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF TG_WHEN = 'BEFORE' AND NEW.n % 2 = 0 THEN
        DELETE FROM t WHERE id = -NEW.id;
        UPDATE t SET id = -id WHERE id = NEW.id;
    ELSIF TG_WHEN = 'BEFORE' THEN
        DELETE FROM t WHERE id = NEW.id;
    ELSE
        UPDATE t SET n = n + 1, note = 'bumped from ' || n WHERE id = NEW.id;
    END IF;
    RETURN NEW;
END $$;
CREATE TRIGGER a_replace BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION nested();
CREATE TRIGGER a_bump AFTER INSERT OR UPDATE ON t FOR EACH ROW WHEN (NEW.n % 3 = 0) EXECUTE FUNCTION nested();

CREATE FUNCTION change(kind integer, key integer, other integer) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    CASE WHEN kind <= 3 THEN INSERT INTO t VALUES (key, other, 'new');
         WHEN kind <= 6 THEN UPDATE t SET n = n + 1 WHERE id BETWEEN key AND key + 2;
         WHEN kind <= 8 THEN UPDATE t SET id = other WHERE id = key;
         WHEN kind = 9 THEN DELETE FROM t WHERE id = key;
         ELSE INSERT INTO bulk SELECT FROM generate_series(1, CASE WHEN key < 10 THEN 600 ELSE 2 END);
    END CASE;
EXCEPTION WHEN unique_violation THEN
END $$;
SQL

my $step = "\\set key random(1, 100)\n\\set other random(1, 100)\n\\set kind random(1, 10)\nSELECT change(:kind, :key, :other);";
my $writers = <<"SQL";
\\set end random(1, 10)
BEGIN;
$step
SAVEPOINT s;
$step
\\if :end <= 3
ROLLBACK TO s;
\\endif
$step
\\if :end % 3 = 0
\\sleep 10 ms
\\endif
\\if :end = 1
ROLLBACK;
\\else
COMMIT;
\\endif
SQL

# The copy lies outside the server, so a crash does not take it back.  Each change must fit it.
sub apply
{
	my ($copy, $row) = @_;
	my ($id, $table, $operation, $key, $old_key, $old_n, $n, $note) = @$row;
	push @{ $copy->{misfits} }, "$id came twice" if $copy->{seen}{$id}++;
	return if $table ne 't';

	my $before = delete $copy->{rows}{ $old_key // $key };
	push @{ $copy->{misfits} }, "$id does not fit"
	  if ($operation eq 'INSERT') == defined $before
	  || exists $copy->{rows}{$key}
	  || (defined $old_n && $old_n != $before->[0]);
	$copy->{rows}{$key} = [ $n // $before->[0], $note // $before->[1] ] if $operation ne 'DELETE';
}

# Returns how many rows it applied.
sub consume
{
	my ($db, $copy) = @_;
	my $rows = $db->dbh->selectall_arrayref(
		q{SELECT id, table_name, operation, pk, old_pk, old_values ->> 'n', new_values ->> 'n', new_values ->> 'note', bookmark
		  FROM rowlog.feed($1, $2)}, undef, $copy->{bookmark}, pick(1, 20, 1000, 1000)) or die $db->dbh->errstr;
	splice @$rows, 1 + int rand @$rows if @$rows && rand 3 < 1;
	apply($copy, $_) for @$rows;
	$copy->{bookmark} = $rows->[-1][-1] if @$rows;
	return scalar @$rows;
}

for my $kind (qw(plain packed))
{
	# pgbench connects to postgres.
	$node->safe_psql('template1', 'DROP DATABASE postgres (FORCE)');
	my $db = database_with_log($node, 'postgres', $kind);
	my $copy = { misfits => [] };
	my $output = '';

	$db->run("$schema; CHECKPOINT");
	for (1 .. 3)
	{
		my $wait = start_pgbench($node, $writers, '-T600');
		my $calls = 0;
		my $deadline = time + $PostgreSQL::Test::Utils::timeout_default;
		while ($calls < 40)
		{
			die 'no writer commits' if time > $deadline;
			$calls++ if consume($db, $copy);
			$db = session($node) if rand 10 < 1;
			$db->run('SELECT rowlog.pack()') if $kind eq 'packed' && rand 10 < 1;
		}
		$node->stop('immediate');
		$output .= $wait->();
		$node->start;
		$db = session($node);
	}
	1 while consume($db, $copy);

	unlike($output, qr/ERROR/, "$kind: no writer failed");
	is("@{ $copy->{misfits} }", '', 'every change fitted the copy');
	is(scalar keys %{ $copy->{seen} }, $db->run('SELECT count(*) FROM rowlog'), 'all ' . keys(%{ $copy->{seen} }) . ' entries came');
	is( join("\n", map { join '|', $_, @{ $copy->{rows}{$_} } } sort { $a <=> $b } keys %{ $copy->{rows} }),
		$db->run('SELECT * FROM t ORDER BY id'), 'the copy equals the table');
}

done_testing();
