-- This replica has its own order, a wider balance and a column of its own.
SET sql_log_bin = 0;
CREATE TABLE shop.accounts (balance BIGINT, id INT PRIMARY KEY, origin CHAR(4) DEFAULT 'shop', email VARCHAR(40), name VARCHAR(20));

-- Replication starts by itself when the server does.
CHANGE MASTER TO MASTER_HOST = 'relay', MASTER_PORT = 3307, MASTER_USER = 'archive', MASTER_PASSWORD = 'example',
  MASTER_USE_GTID = slave_pos, MASTER_CONNECT_RETRY = 2;
