# Follows docs/guides/rails.md in a small Rails application.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Rowlog::Project;
use Test::More;

my $project = Rowlog::Project->new('docs/guides/rails.md', 'shop_development');
$project->add_files(<<'FILES');
==> bin/rails
#!/usr/bin/ruby
require "pathname"
APP_PATH = File.expand_path("../config/application", __dir__)
require "rails/commands"
==> Rakefile
require_relative "config/application"
Rails.application.load_tasks
==> config.ru
==> config/application.rb
%w[rails active_record/railtie action_controller/railtie rails/test_unit/railtie].each { |part| require part }
class Shop < Rails::Application
  config.load_defaults 6.1
  config.eager_load = false
  config.hosts.clear
  config.action_controller.allow_forgery_protection = false
end
==> config/environment.rb
require_relative "application"
Rails.application.initialize!
==> config/database.yml
development: { adapter: postgresql, database: shop_development }
test: { adapter: postgresql, database: shop_test }
==> config/routes.rb
Rails.application.routes.draw { post "orders/:id/pay" => "orders#pay" }
==> db/migrate/20240101000000_initial.rb
class Initial < ActiveRecord::Migration[6.1]
  def change
    create_table(:users) { |t| t.text :name, :password_digest }
    create_table(:sessions) { |t| t.references :user, foreign_key: true }
  end
end
==> app/models/application_record.rb
class ApplicationRecord < ActiveRecord::Base
  self.abstract_class = true
  include Activity, RowlogContext
end
==> app/models/current.rb
class Current < ActiveSupport::CurrentAttributes
  attribute :user
end
==> app/models/user.rb
class User < ApplicationRecord; end
==> app/models/order.rb
class Order < ApplicationRecord; end
==> app/controllers/orders_controller.rb
class OrdersController < ActionController::Base
  before_action { Current.user = User.find_by(id: cookies[:user]) }
  def pay
    Order.find(params[:id]).update!(status: params.fetch(:status, "paid"))
    Order.transaction { RowlogContext.set; Order.update_all(status: "packed") } if params[:pack]
    head :ok
  end
end
==> test/test_helper.rb
ENV["RAILS_ENV"] = "test"
require_relative "../config/environment"
require "rails/test_help"
class ActiveSupport::TestCase
  fixtures :all
  def sign_in(user) = cookies[:user] = user.id
end
==> test/fixtures/users.yml
ana: { name: ana }
==> requests.rb
order = Order.create!(status: "open")
client = ActionDispatch::Integration::Session.new(Rails.application)
client.cookies[:user] = User.create!(id: 7, name: "ana", password_digest: "secret").id
client.post "/orders/#{order.id}/pay", params: { pack: 1 }
client.reset!
client.post "/orders/#{order.id}/pay", params: { status: "sent" }
order.reload.touch
order.activity.each { |entry| puts "entry #{entry['author'].inspect} #{entry['operation']} #{entry['new_values']['status']}" }
FILES
chmod 0755, $project->path('bin/rails');
$project->follow('Install the extension', 'Keep the schema as SQL', "Pass the request's user", "Show a row's activity", 'Turn logging on');

$project->add_files(<<'FILES');
==> db/migrate/20240103000000_create_orders.rb
class CreateOrders < ActiveRecord::Migration[6.1]
  def change = create_table(:orders) { |t| t.text :status; t.timestamps }
end
FILES
$project->sh('bin/rails db:migrate');
is( join('; ', $project->sh('bin/rails runner requests.rb') =~ /^entry (.*)/gm),
	'nil UPDATE sent; "7" UPDATE packed; "7" UPDATE paid; nil INSERT open',
	'a new model is logged with each request\'s user, and a touch leaves nothing');
is($project->sql(q{SELECT data_new -> 'password_digest' FROM audit.rowlog WHERE table_name = 'users'}), '[masked]', 'no password');
like($project->follow('Test it'), qr/^1 runs, 1 assertions, 0 failures, 0 errors/m, 'the tests run on a database loaded from structure.sql');

# pg_dump writes a random key in each \restrict.
my $dumped = sub { slurp_file($project->path('db/structure.sql')) =~ s/^\\(un)?restrict .*//gmr };
my $structure = $dumped->();
$project->sh('RAILS_ENV=test bin/rails db:schema:dump');
is($dumped->(), $structure, 'which dumps the same again');
is($project->sql('CREATE TABLE later AS SELECT 1 AS id; SELECT count(*) FROM rowlog.history(\'later\', 1)', 'shop_test'), 1, 'and is watched');
$project->sh('RAILS_ENV=test bin/rails db:truncate_all');
like($project->sh(q{bin/rails runner 'ActiveRecord::SchemaDumper.dump'}), qr/\A(?!.*Could not dump).*create_table "orders"/s, 'schema.rb dumps');

$project->all_followed_ok;
done_testing();
