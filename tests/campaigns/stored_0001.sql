BEGIN TRANSACTION;
CREATE TABLE bicplan_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT bicplan_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "bicplan_version" VALUES('0001');
CREATE TABLE campaign_events (
	campaign INTEGER NOT NULL, 
	round BIGINT NOT NULL, 
	"key" TEXT NOT NULL, 
	issued_at DOUBLE NOT NULL, 
	mode TEXT NOT NULL, 
	stage INTEGER NOT NULL, 
	action TEXT NOT NULL, 
	rewards TEXT, 
	cancelled BOOLEAN NOT NULL, 
	PRIMARY KEY (campaign, round), 
	UNIQUE ("key")
)
 WITHOUT ROWID

;
INSERT INTO "campaign_events" VALUES(1,1,'1:early-0',1800000000.0,'plan',0,'1','1',0);
INSERT INTO "campaign_events" VALUES(1,2,'1:early-1',1800000000.0,'plan',0,'1','1',0);
INSERT INTO "campaign_events" VALUES(1,3,'1:early-2',1800000000.0,'plan',0,'1','1',0);
INSERT INTO "campaign_events" VALUES(1,4,'1:open',1800000000.0,'plan',0,'1',NULL,0);
INSERT INTO "campaign_events" VALUES(1,5,'1:lost',1800000000.0,'plan',0,'1',NULL,1);
CREATE TABLE campaign_owed_slots (
	campaign INTEGER NOT NULL, 
	round BIGINT NOT NULL, 
	action TEXT NOT NULL, 
	PRIMARY KEY (campaign, round)
);
INSERT INTO "campaign_owed_slots" VALUES(1,5,'1');
CREATE TABLE campaign_progress (
	campaign INTEGER NOT NULL, 
	state TEXT NOT NULL, 
	PRIMARY KEY (campaign)
);
INSERT INTO "campaign_progress" VALUES(1,'{"format_version":1,"after":"auto","issued":5,"closed":3,"answered":4,"stage":0,"segment":1,"phase":1,"slots":2,"owed":1,"barrier":5,"samples":[0,3],"known":{"successes":[0,3],"trials":[3,3]},"planned":{"successes":[0,3],"trials":[3,3]},"marks":[{"3":0,"1":0},{"1":1,"3":3}],"frozen":{"successes":[0,1],"trials":[3,1]},"first":[0,1]}');
CREATE TABLE campaigns (
	number INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	id TEXT NOT NULL, 
	token_hash TEXT NOT NULL, 
	serving_token_hash TEXT NOT NULL, 
	created_at DOUBLE NOT NULL, 
	predecessor TEXT, 
	course TEXT NOT NULL, 
	UNIQUE (id)
);
INSERT INTO "campaigns" VALUES(1,'d85e3064dc5a4c55b976bb84d42d4ae0','1ebf8868f9df12def69ff68f5ba55a58fae69f7a4f922d8fea9f40de050ca0b8','1281f00b70339fadd79d5ed1efc681ab21d6466cbba0b95f6a59b40892ca7719',1800000000.0,NULL,'{"format_version":1,"schedule":{"format_version":1,"instance":{"atoms":[{"name":"a","prior":{"kind":"discrete","values":[0.1,0.9],"weights":[0.4,0.6]}},{"name":"b","prior":{"kind":"discrete","values":[0.1,0.9],"weights":[0.5,0.5]}}],"actions":{"kind":"single"}},"slack":0.0,"samples":{"a":8,"b":8},"history":{"a":3},"stages":[{"atom":"b","twins":[],"method":"optimized","depth":1,"sees":{"a":1},"segments":[{"length":1.0,"phases":1.0,"reach":{"log_share":-2.0,"windows":{"a":{"low":0.0,"high":1.0}}},"bait":null,"policy":[],"duties":[{"rounds":1,"rule":{"kind":"lottery","actions":[["b"]],"odds":[1.0]}}],"remap":[]},{"length":2.0,"phases":4.0,"reach":{"log_share":0.0,"windows":{"a":{"low":0.0,"high":1.0}}},"bait":null,"policy":[{"weight":1.0,"rule":{"kind":"ranking","scales":[{"atom":"a","edges":[0.5],"levels":[0,1]},{"atom":"b","edges":[0.5],"levels":[0,1]}],"actions":[["b"],["a"]],"scorings":[{"odds":1.0,"weights":[[-2,2],[0,0]],"offsets":[-1,0]}],"may_pass":true}}],"duties":[{"rounds":1,"rule":{"kind":"lottery","actions":[["b"]],"odds":[1.0]}}],"remap":[]},{"length":2.0,"phases":1.0,"reach":{"log_share":0.0,"windows":{}},"bait":null,"policy":[{"weight":1.0,"rule":{"kind":"ranking","scales":[{"atom":"a","edges":[0.5],"levels":[0,1]},{"atom":"b","edges":[0.5],"levels":[0,1]}],"actions":[["b"],["a"]],"scorings":[{"odds":1.0,"weights":[[-2,2],[0,0]],"offsets":[-1,0]}],"may_pass":true}}],"duties":[{"rounds":1,"rule":{"kind":"lottery","actions":[["b"]],"odds":[1.0]}}],"remap":[]}],"rounds":0.0,"seed":null},{"atom":null,"twins":[],"method":"optimized","depth":0,"sees":{"a":1,"b":1},"segments":[{"length":6.0,"phases":1.0,"reach":{"log_share":0.0,"windows":{}},"bait":null,"policy":[{"weight":1.0,"rule":{"kind":"ranking","scales":[{"atom":"a","edges":[0.5],"levels":[0,1]},{"atom":"b","edges":[0.5],"levels":[0,1]}],"actions":[["b"],["a"]],"scorings":[{"odds":1.0,"weights":[[-2,2],[0,0]],"offsets":[-1,0]}],"may_pass":false}}],"duties":[{"rounds":2,"rule":{"kind":"lottery","actions":[["a"]],"odds":[1.0]}},{"rounds":2,"rule":{"kind":"lottery","actions":[["b"]],"odds":[1.0]}}],"remap":[]}],"rounds":0.0,"seed":null},{"atom":null,"twins":[],"method":"optimized","depth":0,"sees":{"a":1,"b":1},"segments":[{"length":15.0,"phases":1.0,"reach":{"log_share":0.0,"windows":{}},"bait":null,"policy":[{"weight":1.0,"rule":{"kind":"ranking","scales":[{"atom":"a","edges":[0.5],"levels":[0,1]},{"atom":"b","edges":[0.5],"levels":[0,1]}],"actions":[["b"],["a"]],"scorings":[{"odds":1.0,"weights":[[-2,2],[0,0]],"offsets":[-1,0]}],"may_pass":false}}],"duties":[{"rounds":5,"rule":{"kind":"lottery","actions":[["a"]],"odds":[1.0]}},{"rounds":5,"rule":{"kind":"lottery","actions":[["b"]],"odds":[1.0]}}],"remap":[]}],"rounds":0.0,"seed":null}]},"guaranteed":[{"a":3,"b":0},{"a":3,"b":1},{"a":5,"b":3},{"a":10,"b":8}],"thompson_certified":false,"window":null,"seed":"5"}');
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('campaigns',1);
COMMIT;
