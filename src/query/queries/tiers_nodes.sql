SELECT node, raw_info, raw_description, raw_name FROM node;
