-- Takes the place of the job's Java while it is tested.
CREATE TEMPORARY MACRO `com.example.shop.MaskPhone`(phone STRING) concat('***', substr(phone, -4));
