# A test runner's workers create the extension in their databases at the same time.
use strict;
use warnings;

use Rowlog::Test;
use Test::More;

my $node = new_server('main');
$node->start;
$node->safe_psql('postgres', 'CREATE DATABASE other');
my ($first, $other) = (session($node), session($node, db => 'other'));

# The grants on the settings belong to the cluster, so the second waits for the first.
$first->run('BEGIN; CREATE EXTENSION rowlog CASCADE');
$other->block_on('CREATE EXTENSION rowlog CASCADE');
$first->run('COMMIT');
is($other->finish, '', 'both succeed');
is($other->run(q{SELECT has_parameter_privilege('public', 'rowlog.author', 'SET')}), 't', 'with the grants');

done_testing();
