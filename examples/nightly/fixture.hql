-- A few rows to test with.

INSERT INTO events VALUES
  (1, 'NO', '{"tags": "wax,honey"}', '2025-03-01'),
  (1, 'NO', '{"tags": "honey"}',     '2025-03-01'),
  (2, NULL, '{"tags": "honey"}',     '2025-03-01'),
  (3, 'KE', '{"tags": "pollen"}',    '2025-03-02');
