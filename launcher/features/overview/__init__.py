"""What a person looks at to learn how things stand: the report, the needs, the disk, and news as it comes."""
