-- Orders with four lines each. Every line was inserted and updated, and then each order lost one
-- line and passed another on to the next order.
CREATE TABLE orders (id integer PRIMARY KEY, status text, total numeric(10, 2));
CREATE TABLE lines (id integer PRIMARY KEY, order_id integer REFERENCES orders, product text, quantity integer);
CREATE INDEX ON lines (order_id);
SELECT rowlog.enable('orders'), rowlog.enable('lines');

INSERT INTO orders SELECT i, 'new', i % 500 FROM generate_series(0, {{orders}} - 1) i;
INSERT INTO lines SELECT i, i / 4, 'product ' || i % 97, 1 FROM generate_series(0, 4 * {{orders}} - 1) i;
UPDATE lines SET quantity = 2;
DELETE FROM lines WHERE id % 4 = 0;
UPDATE lines SET order_id = (order_id + 1) % {{orders}} WHERE id % 4 = 1;
UPDATE orders SET status = 'paid';
VACUUM ANALYZE orders, lines, rowlog;
