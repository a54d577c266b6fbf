-- Unlogged, because each replica makes its own version of the table.
SET sql_log_bin = 0;
CREATE TABLE shop.accounts (id INT PRIMARY KEY, name VARCHAR(20), email VARCHAR(40), balance INT);
